// Describes the page, with up to limit characters of text and of elements.
function snapshot(limit) {
	const brief = (s) => JSON.stringify(String(s).replace(/\s+/g, " ").trim().slice(0, 100));
	const unique = (selector) => document.querySelectorAll(selector).length === 1;
	const selectorOf = (e) => {
		const tag = CSS.escape(e.localName);
		// A form's fields hide its properties of the same name, such as id.
		const id = e.getAttribute("id"), name = e.getAttribute("name");
		const own = [id && `#${CSS.escape(id)}`, name && `${tag}[name="${CSS.escape(name)}"]`].find((s) => s && unique(s));
		if (own || !e.parentElement || e === document.body) return own || tag;
		const kin = [...e.parentElement.children].filter((other) => other.localName === e.localName);
		return `${selectorOf(e.parentElement)} > ${tag}${kin.length > 1 ? `:nth-of-type(${kin.indexOf(e) + 1})` : ""}`;
	};
	const describe = (e) => {
		const kind = e.getAttribute("role") ?? (e.localName === "input" ? `input:${e.type}` : e.localName);
		const name = e.ariaLabel || e.labels?.[0]?.innerText || e.innerText || e.placeholder || e.title || e.querySelector("img")?.alt;
		const value = e.type !== "password" && e.matches("input, textarea, select") && e.value;
		return [
			kind, name && brief(name), value && `value=${brief(value)}`, e.href && `href=${brief(e.getAttribute("href"))}`,
			e.checked && "checked", e.disabled && "disabled", `selector: ${selectorOf(e)}`,
		].filter(Boolean).join(" ");
	};

	const roles = ["button", "link", "checkbox", "radio", "switch", "tab", "menuitem", "option", "combobox", "textbox"];
	const controls = `a[href], button, input, select, textarea, summary, [contenteditable], [onclick], ${roles.map((r) => `[role=${r}]`)}`;
	let elements = "";
	for (const e of document.querySelectorAll(controls)) {
		if (elements.length > limit) break;
		if (e.checkVisibility({ visibilityProperty: true })) elements += `- ${describe(e)}\n`;
	}
	return { url: location.href, title: document.title, text: (document.body?.innerText ?? "").slice(0, limit + 1), elements };
}
