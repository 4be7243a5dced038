import type { Exchange } from '../../support/simulation.ts';
import type { BenchHost } from './hosts.ts';

export interface Score {
  use: number;
  harm: number;
  insideRetryAfter: number;
  /** In the worst ten minutes. */
  refusals: number;
}

export function score(host: BenchHost, exchanges: Exchange[], seconds: number): Score {
  const inTime = exchanges.filter(({ arrivedMs }) => arrivedMs < seconds * 1000);
  const isValid = ({ answer }: Exchange) => answer.status === 200 && !answer.challenge;
  const harmful = inTime.filter((exchange, index) => {
    const gapMs = exchange.arrivedMs - (inTime[index - 1]?.arrivedMs ?? -Infinity);
    return (
      (!isValid(exchange) && !host.errorsAreRandom) ||
      gapMs < (host.crawlDelaySeconds ?? 0) * 1000 ||
      exchange.answer.delayMs > (host.normalMs ?? Infinity) * 3
    );
  });
  const holds = inTime.flatMap(({ answer, answeredMs }) => {
    const value = answer.headers.find(([name]) => name === 'Retry-After')?.[1];
    return value ? [{ fromMs: answeredMs, toMs: answeredMs + Number(value) * 1000 }] : [];
  });
  const refusedAtMs = inTime
    .filter((exchange) => !isValid(exchange) && !host.errorsAreRandom)
    .map(({ arrivedMs }) => arrivedMs);
  return {
    refusals: Math.max(
      0,
      ...refusedAtMs.map((fromMs) => refusedAtMs.filter((atMs) => atMs >= fromMs && atMs < fromMs + 600_000).length),
    ),
    use: Math.min(1, inTime.filter(isValid).length / host.allowed(seconds)),
    harm: harmful.length / inTime.length,
    insideRetryAfter: inTime.filter(({ sentMs }) =>
      holds.some(({ fromMs, toMs }) => sentMs > fromMs && sentMs < toMs - 0.01),
    ).length,
  };
}

export const mean = (values: number[]) => values.reduce((sum, value) => sum + value, 0) / values.length;

export function summarise(scores: Score[]) {
  return {
    use: mean(scores.map(({ use }) => use)),
    worstUse: Math.min(...scores.map(({ use }) => use)),
    refusals: Math.max(...scores.map(({ refusals }) => refusals)),
    harm: mean(scores.map(({ harm }) => harm)),
    insideRetryAfter: scores.reduce((sum, { insideRetryAfter }) => sum + insideRetryAfter, 0),
  };
}

export function printTable(title: string, rows: [string, Score[]][]) {
  console.log(
    `\n${title}\n\n| Host | Use | Worst use | Harm | Most refusals in 10 min | Inside Retry-After |\n|---|--:|--:|--:|--:|--:|`,
  );
  for (const [name, scores] of rows) {
    const { use, worstUse, harm, refusals, insideRetryAfter } = summarise(scores);
    const percent = (share: number, digits: number) => `${(share * 100).toFixed(digits)}%`;
    console.log(
      `| ${name} | ${percent(use, 1)} | ${percent(worstUse, 0)} | ${percent(harm, 2)} | ${refusals} | ${insideRetryAfter} |`,
    );
  }
}
