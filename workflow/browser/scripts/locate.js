// Returns the point at which to click the element, or the problem that prevents it for now.
function locate(selector, text) {
	const tidy = (s) => (s ?? "").replace(/\s+/g, " ").trim();
	const visible = (e) => e.checkVisibility({ visibilityProperty: true }) && e.getClientRects().length > 0;
	const isButton = (e) => e.matches("input:is([type=button], [type=submit], [type=reset])");
	const label = (e) => tidy(isButton(e) ? e.value : e.innerText ?? e.textContent);
	const roots = [document];
	for (const root of roots) for (const e of root.querySelectorAll("*")) if (e.shadowRoot) roots.push(e.shadowRoot);
	const all = (s) => roots.flatMap((root) => [...root.querySelectorAll(s)]);

	let found;
	if (selector) {
		try {
			found = all(selector);
		} catch {
			throw "it is not a valid CSS selector";
		}
		if (!found.length) return { problem: "no element matches the selector" };
		found = found.filter(visible);
		if (!found.length) return { problem: "the element is not visible" };
	} else {
		const wanted = tidy(text);
		const holders = all("*").filter((e) => visible(e) && label(e).toLowerCase().includes(wanted.toLowerCase()));
		const whole = holders.filter((e) => label(e) === wanted);
		const matches = whole.length ? whole : holders;
		found = matches.filter((e, i) => !e.contains(matches[i + 1] ?? null));
		if (!found.length) return { problem: "no visible element shows it" };
		const controls = found.filter((e) => e.closest("a[href], button, input, label, summary, [role=button], [role=link]"));
		if (controls.length) found = controls;
	}

	const [element] = found;
	if (element.closest("button, input, select, textarea")?.matches(":disabled")) return { problem: "the element is disabled" };
	let cover;
	for (const block of ["nearest", "center"]) {
		element.scrollIntoView({ block, inline: block, behavior: "instant" });
		for (const box of element.getClientRects()) {
			const x = (Math.max(box.left, 0) + Math.min(box.right, innerWidth)) / 2;
			const y = (Math.max(box.top, 0) + Math.min(box.bottom, innerHeight)) / 2;
			cover = element.getRootNode().elementFromPoint(x, y);
			const standsForIt = cover?.closest("label")?.control === element || cover === element.getRootNode().host;
			if (element.contains(cover) || standsForIt || cover?.matches("a, button") && cover.contains(element)) return { x, y };
		}
	}
	return { problem: cover ? `the element is covered by ${cover.localName}${cover.id && `#${cover.id}`}` : "the element is outside the window" };
}
