// Build and update elements. Strings always become text, never markup.

/** @typedef {Node | string} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {Child[]} children
 */
export function element(tag, className = "", ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {Child[]} children
 */
export function svg(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  made.append(...children);
  return made;
}

/**
 * @param {Child} label
 * @param {() => void} onClick
 */
export function button(label, onClick) {
  const made = element("button", "", label);
  made.addEventListener("click", onClick);
  return made;
}

/**
 * @param {string} title
 * @param {Child[]} children
 */
export function card(title, ...children) {
  return element("section", "card", element("h2", "", title), ...children);
}

/**
 * Give `parent` these children, reusing the nodes that it has. Replacing them on every step would
 * lose the focus, the scroll position, and any click that spans two steps. Listeners are not copied.
 * @param {Node} parent
 * @param {Node[]} children
 */
export function update(parent, children) {
  const old = [...parent.childNodes];
  for (const extra of old.slice(children.length)) extra.remove();
  children.forEach((child, index) => {
    const kept = old[index];
    if (!kept) parent.appendChild(child);
    else if (kept.nodeName !== child.nodeName) kept.replaceWith(child);
    else if (!kept.isEqualNode(child)) copy(child, kept);
  });
}

/**
 * @param {Node} source
 * @param {Node} target
 */
function copy(source, target) {
  if (source instanceof Element && target instanceof Element) {
    for (const name of target.getAttributeNames()) {
      if (!source.hasAttribute(name)) target.removeAttribute(name);
    }
    for (const { name, value } of source.attributes) target.setAttribute(name, value);
    update(target, [...source.childNodes]);
  } else {
    target.nodeValue = source.nodeValue;
  }
}
