// The sections that are text: headline figures, comparisons and tables.
import { highest } from '../../profile/statistics.ts';
import { Filter } from './cards.ts';
import { element, setContent, setText } from './dom.ts';
import type { SectionOf, View } from './view.ts';

const MAX_ROWS = 200;

export function figuresView(): View<'figures'> {
  const root = element('div', 'figures');
  const show = ({ figures }: SectionOf<'figures'>): void =>
    setContent(
      root,
      figures.map(({ label, value, detail }) =>
        element('div', 'card', element('span', '', label), element('b', '', value), element('span', 'muted', detail)),
      ),
    );
  return { root, show };
}

export function comparisonView(): View<'comparison'> {
  const table = element('table', 'comparison');
  const show = ({ comparison: { policies, highlight, measures } }: SectionOf<'comparison'>): void => {
    const heads = measures.map((measure) => element('th', '', measure.name));
    const rows = policies.map((policy, index) => {
      const cells = measures.map(({ values, texts }) => {
        const bar = element('div', 'bar');
        bar.style.width = `${(100 * (values[index] ?? 0)) / (highest(values) || 1)}%`;
        return element('td', '', texts[index], policies.length > 1 && bar);
      });
      return element('tr', policy === highlight ? 'highlight' : '', element('td', '', policy), ...cells);
    });
    setContent(table, [element('tr', '', element('th'), ...heads), ...rows]);
  };
  return { root: element('div', 'card scroll', table), show };
}

export function tableView(): View<'table'> {
  let last: SectionOf<'table'>;
  const filter = new Filter('Filter rows', () => show(last));
  const [table, more] = [element('table'), element('span', 'muted')];
  const toolbar = element('div', 'toolbar', filter.root, more);
  const root = element('div', 'stack', toolbar, element('div', 'card scroll', table));

  function show(section: SectionOf<'table'>): void {
    last = section;
    const { header, rows, right = [] } = section.table;
    const matches = filter.apply(rows, (row) => row.map((cell) => cell?.toString()));
    const line = (tag: 'th' | 'td', cells: (typeof rows)[number]): HTMLElement =>
      element(
        'tr',
        '',
        ...header.map((_, column) => element(tag, right.includes(column) ? 'right' : '', String(cells[column] ?? '–'))),
      );
    root.hidden = rows.length === 0;
    toolbar.hidden = rows.length <= 15 && !filter.inUse;
    setText(more, matches.length > MAX_ROWS ? `The first ${MAX_ROWS} of ${matches.length} rows` : '');
    setContent(table, [line('th', header), ...matches.slice(0, MAX_ROWS).map((row) => line('td', row))]);
  }
  return { root, show };
}
