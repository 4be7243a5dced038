// An alert, and its wording for each channel.
import type { ReportedChange, Trouble } from '../../protocol/changes.ts';
import { formatCount } from '../../protocol/format.ts';
import type { Notice } from '../../protocol/watch.ts';
import { printable } from '../../system/process.ts';

const LISTED = { chat: 15, mail: 200, notice: 3 };
const LINES_PER_CHANGE = 8;

export interface Alert {
  /** The same in every try and channel. */
  id: string;
  type: 'changes' | 'trouble' | 'test';
  collection: string;
  run: number | null;
  comparedWith: number | null;
  time: string;
  /** It holds nothing that a site wrote. */
  title: string;
  /** How many changes there are. `changes` holds the first thousand. */
  total: number;
  changes: ReportedChange[];
  trouble: Pick<Trouble, 'kind' | 'text'> | null;
}

function changeBlock({ text, url, before, after }: ReportedChange): string[] {
  const lines = text.split('\n');
  const more = lines.length > LINES_PER_CHANGE ? [`and ${formatCount(lines.length - LINES_PER_CHANGE)} more`] : [];
  const links = [before && `  Before: ${before.link}`, after && `  After: ${after.link}`];
  return ['', ...lines.slice(0, LINES_PER_CHANGE), ...more, `  ${url}`, ...links.flatMap((line) => line ?? [])];
}

function plainText({ id, title, trouble, changes, total, run, comparedWith }: Alert, listed: number): string {
  const more = total > listed ? ['', `And ${formatCount(total - listed)} more, which "andante diff" lists.`] : [];
  const runs = run === null ? '' : `Run ${run}${comparedWith === null ? '' : `, compared with run ${comparedWith}`}. `;
  const blocks = changes.slice(0, listed).flatMap(changeBlock);
  return printable(
    [title, ...(trouble ? ['', trouble.text] : []), ...blocks, ...more, '', `${runs}Alert ${id}`].join('\n'),
  );
}

export const mailText = (alert: Alert): string => `${plainText(alert, LISTED.mail)}\n`;

const escapeMarkup = (text: string): string =>
  text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');

/** Slack's escapes. A zero-width space also breaks the mentions and links that Mattermost and Discord would obey. */
export function chatText(alert: Alert): string {
  return escapeMarkup(plainText(alert, LISTED.chat)).replace(/(?<![\w/])@(?=\w)|\](?=\()/g, '$&\u200b');
}

export function noticeOf({ title, trouble, changes }: Alert): Notice {
  const lines = changes.slice(0, LISTED.notice).map(({ text }) => text.split('\n', 1)[0]);
  return { title, body: printable(trouble?.text ?? lines.join('\n')) };
}
