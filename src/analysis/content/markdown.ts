// A part of a page as GitHub-flavoured Markdown.
import type { Cheerio, CheerioAPI } from 'cheerio';
import type TurndownService from 'turndown';
import { lazyRequire } from '../../system/process.ts';
import { childElements, type DomElement, TableGrid, textOf } from '../extract/dom.ts';

const turndown = lazyRequire<typeof TurndownService>('turndown');

const LANGUAGE_CLASS =
  /(?:^|\s)(?:(?:language|lang|highlight-source|highlight|mw-highlight-lang)-|brush: ?|(?:code|file) )(?!default|none|text\b)([\w+#-]+)/;
const HEADINGS = 'h1, h2, h3, h4, h5, h6';
const LINKED_SCHEMES = /^(?:https?|ftp|mailto|tel):/;

const fenceFor = (code: string): string =>
  '`'.repeat((code.match(/`{3,}/g) ?? []).reduce((longest, { length }) => Math.max(longest, length + 1), 3));

/** A terminal would obey these. */
export const withoutControls = (text: string): string =>
  text.replace(/(?![\t\n])\p{Cc}/gu, (mark) => (/[\v\f\x85]/.test(mark) ? ' ' : ''));

/** Keeps a site's text from passing for HTML, which Markdown lets through. */
export const escapeMarkup = (text: string): string => text.replace(/<(?=[a-z/!?]|$)|&(?=#?\w+;)/gi, '\\$&');

function createConverter(): TurndownService {
  const Converter = turndown();
  const converter = new Converter({ headingStyle: 'atx', bulletListMarker: '-', emDelimiter: '*', hr: '---' });
  const escapeMarks = converter.escape.bind(converter);
  // Turndown escapes the harmless underscores inside a name.
  converter.escape = (text) =>
    escapeMarkup(escapeMarks(text))
      .replaceAll('~~', '\\~\\~')
      .replace(/(?<=[\p{L}\d])\\_(?=[\p{L}\d])/gu, '_');
  const oneLine = (content: string, gap: string): string => content.trim().replace(/\s*\n\s*/g, gap);
  const rules: Record<string, TurndownService.Rule> = {
    heading: {
      filter: (node) => /^H[1-6]$/.test(node.nodeName),
      replacement: (content, { nodeName }) =>
        content.trim() && `\n\n${'#'.repeat(Number(nodeName[1]))} ${oneLine(content, ' ')}\n\n`,
    },
    code: {
      filter: 'pre',
      replacement(_content, node) {
        const code = (node.textContent ?? '').replace(/^\n+/, '').trimEnd();
        return `\n\n${fenceFor(code)}${node.getAttribute('lang') ?? ''}\n${code}\n${fenceFor(code)}\n\n`;
      },
    },
    link: {
      filter: (node) => node.nodeName === 'A' && node.hasAttribute('href'),
      replacement(content, node) {
        const href = node.getAttribute('href');
        // Markdown has no link around blocks, such as a product's card.
        if (/\S\s*\n\n\s*\S|^\s*#/.test(content)) return `${content}\n\n<${href}>\n\n`;
        return content.trim() && `[${oneLine(content, ' ')}](${href})`;
      },
    },
    image: {
      filter: 'img',
      replacement: (_content, node) =>
        `![${converter.escape(oneLine(node.getAttribute('alt') ?? '', ' '))}](${node.getAttribute('src')})`,
    },
    item: {
      filter: 'li',
      replacement(content, node) {
        const marker = node.hasAttribute('value') ? `${node.getAttribute('value')}. ` : '- ';
        return `${marker}${content.trim().replace(/\n(?=.)/g, `\n${' '.repeat(marker.length)}`)}\n`;
      },
    },
    // Only a list that starts at 1 may follow a line of text directly.
    laterList: {
      filter: (node) => node.nodeName === 'OL' && Number(node.getAttribute('start') ?? 1) !== 1,
      replacement: (content) => `\n\n${content}\n\n`,
    },
    task: {
      filter: (node) => node.getAttribute('type') === 'checkbox',
      replacement: (_content, node) => (node.hasAttribute('checked') ? '[x] ' : '[ ] '),
    },
    summary: { filter: ['details', 'summary'], replacement: (content) => `\n\n${content}\n\n` },
    struck: {
      filter: (node) => /^(?:DEL|S|STRIKE)$/.test(node.nodeName),
      replacement: (content) => content.trim() && `~~${oneLine(content, ' ')}~~`,
    },
    // Otherwise 10 to the 3rd would read as 103.
    raised: {
      filter: 'sup',
      replacement: (content) => (/^[\w+−-]+$/.test(content) ? `<sup>${content}</sup>` : content),
    },
    cell: { filter: 'td', replacement: (content) => ` ${oneLine(content, '<br>').replaceAll('|', '\\|')} |` },
    row: {
      filter: 'tr',
      replacement: (content, node) =>
        `|${content}\n${node.previousSibling ? '' : `|${' --- |'.repeat(node.childNodes.length)}\n`}`,
    },
    table: { filter: ['table', 'tbody'], replacement: (content) => `\n\n${content.trim()}\n\n` },
  };
  for (const [name, rule] of Object.entries(rules)) converter.addRule(name, rule);
  return converter;
}

let converter: TurndownService | undefined;

function resolveAddresses($: CheerioAPI, root: Cheerio<DomElement>, base: string): void {
  const absolute = (reference: string | undefined): string | undefined => {
    const href = reference === undefined ? '' : (URL.parse(reference, base)?.href ?? '');
    const encode = (mark: string): string => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`;
    if (!LINKED_SCHEMES.test(href)) return undefined;
    // A pair of brackets may stand in a link's address, and one alone would end it.
    return href.replace(/\([^()<> \\]*\)|[()<> \\]/g, (marks) => (marks.length > 1 ? marks : encode(marks)));
  };
  for (const link of root.find('a[href]')) {
    const isWithinPage = link.attribs.href?.startsWith('#');
    if (isWithinPage && /^[\s#¶§🔗\u200b]*$/u.test(textOf(link)) && $(link).find('img').length === 0) $(link).remove();
    const href = isWithinPage && $(link).closest(HEADINGS).length > 0 ? undefined : absolute(link.attribs.href);
    link.attribs = href === undefined ? {} : { href };
  }
  for (const image of root.find('img')) {
    const { src, 'data-src': lazySrc, alt = '', width } = image.attribs;
    const address = absolute(lazySrc) ?? absolute(src || undefined);
    if (address === undefined || width === '1') $(image).remove();
    else image.attribs = { src: address, alt };
  }
}

/** Leaves each block of code as plain text, with its language. */
function simplifyCode($: CheerioAPI, root: Cheerio<DomElement>): void {
  for (const pre of root.find('pre')) {
    const holders = [...childElements(pre, 'code'), pre, ...$(pre).parent(), ...$(pre).parent().parent()];
    const lang = holders.map(({ attribs }) => LANGUAGE_CLASS.exec(attribs.class ?? '')?.[1]).find(Boolean);
    $(pre).find('br').replaceWith('\n');
    for (const line of $(pre).find('div, li')) if (!$(line).text().endsWith('\n')) $(line).append('\n');
    $(pre).text($(pre).text());
    pre.attribs = lang ? { lang } : {};
  }
  for (const element of root.find('tt, kbd, samp')) element.name = 'code';
  for (const code of root.find('code')) $(code).text($(code).text());
}

/** Markdown's tables have one row of headings, no spans and only a line in each cell. Others become plain blocks. */
function simplifyTables($: CheerioAPI, root: Cheerio<DomElement>): void {
  const tables = root.find('table').toArray();
  const layouts = new Set(tables.filter((table) => $(table).find('table, pre, h1, h2').length > 0));
  for (const table of tables.reverse()) {
    const { headings, rows } = new TableGrid(table);
    if (layouts.has(table) || table.attribs.role === 'presentation' || headings.length < 2 || rows.length === 0) {
      const sections = childElements(table);
      const lines = sections.flatMap((section) => childElements(section, 'tr'));
      for (const part of [table, ...sections, ...lines, ...lines.flatMap((row) => childElements(row, 'td', 'th'))])
        part.name = 'div';
      continue;
    }
    // A cell that spans columns is written once. One that spans rows is repeated, so that each row stands by itself.
    const line = (cells: string[]): string => `<tr>${cells.map((cell) => `<td>${cell}</td>`).join('')}</tr>`;
    const isBlank = (cell: DomElement | undefined): boolean => cell === undefined || $(cell).html()?.trim() === '';
    const lines = rows
      .filter((cells) => !cells.every(isBlank))
      .map((cells) =>
        line(headings.map((_, at) => (cells[at] && cells[at] !== cells[at - 1] ? ($(cells[at]).html() ?? '') : ''))),
      );
    const head = line(headings.map((heading) => $('<p>').text(heading).html() ?? ''));
    const caption = childElements(table, 'caption').map((own) => `<p>${$(own).html()}</p>`);
    $(table).replaceWith(`${caption.join('')}<table>${head}${lines.join('')}</table>`);
  }
}

/** Changes `root`, which has to be a copy. Links and images get absolute addresses, by `base`. */
export function toMarkdown($: CheerioAPI, root: Cheerio<DomElement>, base: string): string {
  resolveAddresses($, root, base);
  simplifyCode($, root);
  simplifyTables($, root);
  // Editors often write an inner list beside its item, and browsers indent it all the same.
  for (const list of root.find(':is(ul, ol) > :is(ul, ol)')) $(list).prev('li').append(list);
  for (const item of root.find('li[value]')) delete item.attribs.value;
  for (const list of root.find('ol')) {
    const start = Number.parseInt(list.attribs.start ?? '', 10) || 1;
    for (const [index, item] of childElements(list, 'li').entries()) item.attribs.value = String(start + index);
  }
  // Without its spans a text is one node, so that an = or - in the middle of a line is not escaped.
  for (const span of root.find('span')) span.attribs = {};
  converter ??= createConverter();
  return converter
    .turndown(withoutControls(root.html() ?? '').replace(/<\/?span>/g, ''))
    .replace(/^---\n\n|(?:^|\n\n)---$/g, '');
}
