type Child = Node | string | undefined | false;

/** The only way that the page makes markup: strings become text nodes, so no name is ever parsed as HTML. */
export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  className = '',
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const made = document.createElement(tag);
  if (className) made.className = className;
  for (const child of children) if (child) made.append(child);
  return made;
}

/** Leaves equal text alone, so that a refresh keeps the reader's selection. */
export function setText(target: HTMLElement, text: string): void {
  if (target.textContent !== text) target.textContent = text;
}

/** Replaces the children only if they would look different, for the same reason. */
export function setContent(target: HTMLElement, children: readonly Node[]): void {
  const old = target.childNodes;
  if (old.length !== children.length || children.some((child, index) => !child.isEqualNode(old[index]!)))
    target.replaceChildren(...children);
}

/** Makes these the children while moving none that is in place, which keeps focus and scroll anchoring. */
export function arrange(parent: HTMLElement, children: readonly HTMLElement[]): void {
  const wanted = new Set<Element>(children);
  for (const child of Array.from(parent.children)) if (!wanted.has(child)) child.remove();
  let next = parent.firstElementChild;
  for (const child of children) {
    if (child === next) next = next.nextElementSibling;
    else parent.insertBefore(child, next);
  }
}

/** Buttons of which one is pressed. */
export function switcher(labels: readonly string[], chosen: string, onChoose: (label: string) => void): HTMLElement {
  const buttons = labels.map((label) => element('button', '', label));
  const press = (pressed: string): void =>
    buttons.forEach((button, index) => button.setAttribute('aria-pressed', String(labels[index] === pressed)));
  buttons.forEach((button, index) =>
    button.addEventListener('click', () => {
      press(labels[index]!);
      onChoose(labels[index]!);
    }),
  );
  press(chosen);
  return element('div', 'switcher', ...buttons);
}

/** Each entry is the class of a key, as drawn in style.css, and what it stands for. */
export function legend(entries: readonly ([key: string, label: string] | false)[]): HTMLElement[] {
  return entries.flatMap((entry) => (entry ? [element('span', '', element('i', `key ${entry[0]}`), entry[1])] : []));
}

export function swatch(colour: string): HTMLElement {
  const key = element('i', 'key');
  key.style.background = colour;
  return key;
}
