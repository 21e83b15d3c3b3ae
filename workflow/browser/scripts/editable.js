// Returns why text cannot be typed for now, or "". Given a selector, it first focuses that field and selects its text.
function editable(selector) {
	let field = document.activeElement;
	if (selector) {
		field = [...document.querySelectorAll(selector)].find((e) => e.checkVisibility());
		if (!field) return `no visible element matches ${selector}`;
		field.focus();
	}
	while (field?.shadowRoot?.activeElement) field = field.shadowRoot.activeElement;
	if (!field?.matches(":read-write, iframe, frame")) {
		return selector ? `${selector} does not take text` : "no text field has the focus; click one first";
	}
	if (selector && field.select) field.select();
	else if (selector) getSelection().selectAllChildren(field);
	return "";
}
