import { formatCount, formatRate, formatShare } from '../protocol/format.ts';
import { challengesOf, validShare } from '../protocol/verdicts.ts';
import type { Decision, RunView, TargetView } from '../protocol/views.ts';
import { printable } from '../system/process.ts';

const PLAIN_EVERY_MS = 5000;
const SHOWN_TARGETS = 8;

function clock(activeMs: number): string {
  const seconds = Math.floor(activeMs / 1000);
  const parts = [Math.floor(seconds / 3600), Math.floor(seconds / 60) % 60, seconds % 60];
  return parts.map((part) => String(part).padStart(2, '0')).join(':');
}

function totalsLine({ totals, activeMs, pauseReason }: RunView): string {
  const { saved, queued, rate, verdicts } = totals;
  const figures = [
    `${formatCount(saved)} saved`,
    `${formatCount(queued)} queued`,
    pauseReason ?? formatRate(rate),
    `${formatShare(validShare(verdicts))} valid`,
    `${verdicts.throttled} throttled`,
    `${challengesOf(verdicts)} challenged`,
  ];
  return `${clock(activeMs)}  ${figures.join(', ')}`;
}

/** On a terminal, a block that is redrawn under the log. Elsewhere, plain lines. */
export class Progress {
  private readonly targets = new Map<string, TargetView>();
  private drawnLines = 0;
  private printedAtMs = Date.now();

  constructor(private readonly stream: NodeJS.WriteStream) {}

  update(run: RunView, targets: TargetView[], decisions: Decision[]): void {
    const log = decisions.map(({ target, text }) => `${target ? `${target}: ` : ''}${text}`);
    if (!this.stream.isTTY || process.env.TERM === 'dumb') {
      if (Date.now() - this.printedAtMs >= PLAIN_EVERY_MS) {
        this.printedAtMs = Date.now();
        log.push(totalsLine(run));
      }
      this.print(log, []);
      return;
    }
    for (const target of targets) {
      if (target.state === 'idle') this.targets.delete(target.name);
      else this.targets.set(target.name, target);
    }
    const shown = [...this.targets.values()].slice(0, Math.min(SHOWN_TARGETS, (this.stream.rows || 24) - 4));
    const width = Math.min(32, Math.max(...shown.map(({ name }) => name.length)));
    const rows = shown.map(({ name, rate, stateText, untilMs }) => {
      const left = untilMs === null ? '' : `: ${Math.max(0, Math.ceil((untilMs - run.atMs) / 1000))} s left`;
      return `  ${name.padEnd(width)} ${formatRate(rate).padStart(7)}  ${stateText}${left}`;
    });
    if (this.targets.size > shown.length) rows.push(`  and ${formatCount(this.targets.size - shown.length)} more`);
    this.print(log, [totalsLine(run), ...rows]);
  }

  say(text: string): void {
    this.print([text], []);
  }

  clear(): void {
    this.print([], []);
  }

  private print(log: string[], block: string[]): void {
    const erase = this.drawnLines > 0 ? `\x1b[${this.drawnLines}F\x1b[J` : '';
    // A wrapped line would make the count of lines to erase wrong.
    const fitted = block.map((line) => line.slice(0, (this.stream.columns || 80) - 1));
    const text = [...log, ...fitted].map((line) => `${printable(line)}\n`).join('');
    if (erase || text) this.stream.write(erase + text);
    this.drawnLines = block.length;
  }
}
