export type Child = Node | string

/** Text goes into the page only through here, as text nodes. */
export function element<K extends keyof HTMLElementTagNameMap>(tag: K, className: string, ...children: Child[]) {
  const made = Object.assign(document.createElement(tag), { className })
  made.append(...children)
  return made
}

/** Keeps the end of a site, as in `.ts:12`, on one line. A long path may still wrap anywhere else. */
export const withWholeSites = (text: string): Child[] =>
  text.split(/(\.\w+:\d+)/).map((part, at) => (at % 2 ? element('span', 'whole', part) : part))

/** A `<details>` element whose content is made when it is first opened. */
export function foldOut(summary: string, content: () => Child[]): HTMLElement {
  const details = element('details', '', element('summary', '', summary))
  details.addEventListener('toggle', () => details.append(...content()), { once: true })
  return details
}

export function drawKey(parts: { className: string; name: string }[]): HTMLElement {
  return element(
    'p',
    'quiet',
    ...parts.map(({ className, name }) => element('span', 'key', element('span', className), name)),
  )
}

const FIRST_PAGE = 100
const NEXT_PAGE = 500

/** Shows a long list a page at a time. An item's element is made once, so what is open in it stays open. */
export class Pages<T extends object> {
  readonly button = element('button', 'more', 'Show more')
  readonly status = Object.assign(element('span', 'quiet'), { role: 'status' })
  readonly #parent: HTMLElement
  readonly #draw: (item: T) => HTMLElement
  readonly #drawn = new Map<T, HTMLElement>()
  readonly #order: (a: T, b: T) => number
  #most = FIRST_PAGE

  /**
   * `order` sorts the items that are on show. Which items those are depends only on the order of the list given to
   * `show`.
   */
  constructor(parent: HTMLElement, draw: (item: T) => HTMLElement, order = (_a: T, _b: T) => 0) {
    this.#order = order
    this.#parent = parent
    this.#draw = draw
  }

  /** Shows the first of `items`. `total` is how many items there are without a filter. */
  show(items: T[], total = items.length): void {
    const shown = items.slice(0, this.#most)
    for (const item of shown) if (!this.#drawn.has(item)) this.#drawn.set(item, this.#draw(item))
    this.#parent.replaceChildren(...shown.toSorted(this.#order).map((item) => this.#drawn.get(item)!))
    this.status.textContent = `${shown.length} of ${total}${items.length > shown.length && items.length < total ? `; ${items.length} match` : ''}`
    this.button.hidden = shown.length === items.length
    this.button.onclick = () => {
      this.#most += NEXT_PAGE
      this.show(items, total)
      // The click may have hidden the button, so the focus moves to the first new item.
      Object.assign(this.#drawn.get(items[shown.length]!)!, { tabIndex: -1 }).focus()
    }
  }
}
