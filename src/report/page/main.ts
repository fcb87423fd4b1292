import type { PageData, Report, Section } from '../model.ts';
import { arrange, element, setContent, setText, switcher } from './dom.ts';
import { ganttsView } from './gantts.ts';
import { nodesView } from './nodes.ts';
import { profilesView } from './profiles.ts';
import { comparisonView, figuresView, tableView } from './tables.ts';
import type { View } from './view.ts';

const REFRESH_MILLISECONDS = 2000;

const VIEWS: { [Kind in Section['kind']]: () => View<Kind> } = {
  figures: figuresView,
  comparison: comparisonView,
  table: tableView,
  nodes: nodesView,
  profiles: profilesView,
  gantts: ganttsView,
};

const [title, subtitle, trouble] = [element('h1'), element('span', 'muted'), element('p', 'warning')];
const header = element('header', 'top', element('span', 'brand', 'PAST'), title, subtitle);
const [warnings, body] = [element('div', 'stack'), element('div', 'sections')];
trouble.role = 'status';
document.body.append(header, element('main', '', trouble, warnings, body));

const shown = new Map<string, { root: HTMLElement; notes: HTMLElement; view: View<Section['kind']> }>();
let current: Report | undefined;

function show(report: Report): void {
  current = report;
  document.title = `${report.title} · PAST`;
  setText(title, report.title);
  setText(subtitle, report.subtitle ?? '');
  setContent(warnings, report.warnings?.map((warning) => element('p', 'warning', warning)) ?? []);
  const parts = report.sections.map((section) => {
    const key = `${section.kind} ${section.title}`;
    if (!shown.has(key)) {
      const [view, notes] = [VIEWS[section.kind]() as View<Section['kind']>, element('div', 'notes')];
      shown.set(key, { root: element('section', '', element('h2', '', section.title), notes, view.root), notes, view });
    }
    return { section, ...shown.get(key)! };
  });
  // Charts take their size from the document, so they are put in it before they are drawn.
  arrange(
    body,
    parts.map((part) => part.root),
  );
  for (const { section, notes, view } of parts) {
    setContent(notes, section.notes?.map((note) => element('p', '', note)) ?? []);
    view.show(section, report);
  }
}

/** Keeps the chosen tab's report fresh while the page is in sight. */
function follow(tabs: readonly string[]): void {
  let tab = tabs.find((name) => `#${name}` === location.hash) ?? tabs[0]!;
  let latest = new AbortController();
  let timer: number | undefined;

  async function refresh(): Promise<void> {
    clearTimeout(timer);
    latest.abort();
    const { signal } = (latest = new AbortController());
    let report: Report | undefined;
    try {
      const filter = body.querySelector<HTMLInputElement>('.filter')?.value ?? '';
      const response = await fetch(`reports/${tab}?filter=${encodeURIComponent(filter)}`, { signal });
      if (response.ok) report = (await response.json()) as Report;
      setText(trouble, report ? '' : `This page is out of date: ${await response.text()}`);
    } catch {
      if (signal.aborted) return;
      setText(trouble, 'This page is out of date: past ui is not answering. Start it again and open its new address.');
    }
    timer = window.setTimeout(() => document.hidden || void refresh(), REFRESH_MILLISECONDS);
    if (report) show(report);
  }

  const choose = (chosen: string): void => {
    tab = chosen;
    history.replaceState(null, '', `#${tab}`);
    body.replaceChildren();
    void refresh();
  };
  header.append(element('nav', '', switcher(tabs, tab, choose)));
  // The server sends only the first matches of a long list.
  body.addEventListener('input', () => void refresh());
  document.addEventListener('visibilitychange', () => document.hidden || void refresh());
  void refresh();
}

const data = JSON.parse(document.getElementById('data')!.textContent) as PageData;
if ('tabs' in data) follow(data.tabs);
else show(data.report);
matchMedia('(prefers-color-scheme: dark)').addEventListener('change', () => current && show(current));
