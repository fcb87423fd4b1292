import { matches } from '../search.ts';
import { type Chart, createChart } from './chart.ts';
import { arrange, element, setText } from './dom.ts';

interface Named {
  name: string;
  detail?: string;
}

interface Card<Item> {
  item: Item;
  root: HTMLElement;
  detail: HTMLElement;
  host: HTMLElement;
  chart?: Chart;
}

export interface CardStyle<Item> {
  className: string;
  heightPixels(item: Item): number;
  draw(chart: Chart, item: Item): void;
}

/** A grid of charts by name. Only those near the screen exist, so a thousand cost little more than ten. */
export class Cards<Item extends Named> {
  readonly root: HTMLElement;
  private readonly style: CardStyle<Item>;
  private readonly cards = new Map<string, Card<Item>>();
  private readonly cardOf = new WeakMap<Element, Card<Item>>();
  private readonly observer = new IntersectionObserver((entries) => entries.forEach((entry) => this.onScroll(entry)), {
    rootMargin: '300px',
  });

  constructor(style: CardStyle<Item>) {
    this.style = style;
    this.root = element('div', `cards ${style.className}`);
  }

  show(items: readonly Item[]): void {
    const names = new Set(items.map((item) => item.name));
    for (const [name, card] of this.cards) {
      if (names.has(name)) continue;
      this.observer.unobserve(card.root);
      this.cardOf.delete(card.root);
      card.chart?.dispose();
      this.cards.delete(name);
    }
    const cards = items.map((item) => {
      const card = this.cards.get(item.name) ?? this.create(item);
      card.item = item;
      card.host.style.height = `${this.style.heightPixels(item)}px`;
      setText(card.detail, item.detail ?? '');
      return card;
    });
    arrange(
      this.root,
      cards.map((card) => card.root),
    );
    for (const { chart, item } of cards) if (chart) this.style.draw(chart, item);
  }

  reveal(name: string): void {
    const root = this.cards.get(name)?.root;
    root?.scrollIntoView({ block: 'center' });
    root?.focus({ preventScroll: true });
  }

  private create(item: Item): Card<Item> {
    const [detail, host] = [element('span', 'muted'), element('div', 'chart')];
    const root = element('article', 'card', element('header', '', element('h3', '', item.name), detail), host);
    root.tabIndex = -1;
    const card = { item, root, detail, host };
    this.cards.set(item.name, card);
    this.cardOf.set(root, card);
    this.observer.observe(root);
    return card;
  }

  private onScroll({ target, isIntersecting }: IntersectionObserverEntry): void {
    const card = this.cardOf.get(target);
    if (!card) return;
    card.chart?.dispose();
    card.chart = isIntersecting ? createChart(card.host) : undefined;
    if (card.chart) this.style.draw(card.chart, card.item);
  }
}

/** A search box that is shown only where there is enough to search. */
export class Filter {
  readonly root = element('input', 'filter');

  constructor(hint: string, onChange: () => void) {
    Object.assign(this.root, { type: 'search', placeholder: hint, ariaLabel: hint });
    this.root.addEventListener('input', onChange);
  }

  get inUse(): boolean {
    return this.root.value !== '' || document.activeElement === this.root;
  }

  apply<Item>(items: readonly Item[], wordsOf: (item: Item) => (string | undefined)[]): readonly Item[] {
    this.root.hidden = items.length <= 4 && !this.inUse;
    return items.filter((item) => matches(this.root.value, wordsOf(item)));
  }
}
