import { randomBytes } from 'node:crypto';
import { ExitLimiter } from '../../pacing/exits/exit-limiter.ts';
import type { Permit } from '../../pacing/limiter.ts';
import { formatCost, plural } from '../../protocol/format.ts';
import { systemClock } from '../../system/clock.ts';
import { FetchError } from '../../transport/fetch-error.ts';
import { type Fetched, Fetcher } from '../../transport/fetcher.ts';
import { isDenial } from '../../transport/proxy-answers.ts';
import { type Lookup, Resolver } from '../../transport/resolver.ts';
import { ExitLedger } from '../state/exit-ledger.ts';
import type { RunState } from '../state/run-state.ts';

/** Eight letters and digits, which is what the strictest gateways accept. */
export const newSessionId = (): string => randomBytes(4).toString('hex');

/** A crawling run's exits: the limiter that chooses them, their figures and the spending cap. */
export class RunExits {
  readonly limiter: ExitLimiter;
  readonly ledger: ExitLedger;
  private hasReachedCap = false;

  constructor(
    private readonly state: RunState,
    private readonly onCap: () => void,
  ) {
    this.ledger = new ExitLedger(state);
    this.limiter = new ExitLimiter({
      targetLimiter: () => state.targetLimiter,
      settings: () => state.settings,
      newSessionId,
      park(target, reason, nowMs) {
        state.limiter.park(target, nowMs, reason);
        state.statistics.markChanged(target);
      },
    });
  }

  /** Why nothing can be sent, while every exit is down. */
  get outage(): string | null {
    const { exits } = this.limiter;
    const [first] = exits;
    if (!first || exits.some(({ failures }) => failures === 0)) return null;
    return `All exits are down, and nothing goes direct. ${first.label}: ${first.cause}`;
  }

  announce(): void {
    const { settings, secrets } = this.state;
    if (settings.proxies.length === 0) return;
    const variable = secrets.variableWith(settings.proxies);
    const source = variable ? `, from the environment variable ${variable}` : '';
    this.state.note('exit', `Going out by ${plural(settings.proxies.length, 'exit')}${source}. Nothing goes direct.`);
  }

  /** A fetcher that goes out by these exits, and whose bytes count towards the cap as they pass. */
  fetcherWith(lookup: Lookup | undefined): Fetcher {
    const { state } = this;
    const secureOrigin = `SELECT 1 FROM robots WHERE run_id = ? AND target = ? AND origin LIKE 'https:%'`;
    return new Fetcher({
      settings: () => state.settings,
      secrets: state.secrets,
      seedHosts: state.seedHosts,
      resolver: new Resolver(lookup),
      usedHttps: (target) => state.db.get(secureOrigin, state.record.id, target) !== undefined,
      carried: (exit, bytes) => {
        this.ledger.carried(exit, bytes);
        this.checkCap();
      },
    });
  }

  checkCap(): void {
    if (this.hasReachedCap || !this.ledger.isOverCap) return;
    this.hasReachedCap = true;
    const [spent, cap] = [this.ledger.spent, this.state.settings.maxSpend ?? 0].map(formatCost);
    this.state.note('exit', `The proxies have cost ${spent}, and the spending cap (maxSpend) is ${cap}.`);
    this.onCap();
  }

  /** True when a failure is the exit's, and so costs the site and the URL nothing. Otherwise it is left as the site's. */
  takesBlame(permit: Permit, url: string, fetched: Fetched): boolean {
    const { failure, head } = fetched;
    const nowMs = systemClock.nowMs();
    if (failure?.kind !== 'exit' && failure?.kind !== 'tunnel') {
      if (head) this.limiter.reached(permit, url, nowMs);
      return false;
    }
    const kind = isDenial(failure) ? 'denied' : failure.kind;
    const isTheExits = this.limiter.failed(permit, url, kind, failure.message, nowMs);
    const cause = kind === 'denied' ? 'The proxy turns this site down, though it serves others' : failure.message;
    if (isTheExits) this.ledger.failed(permit.exit);
    else Object.assign(fetched, { failure: new FetchError('network', cause), wasReached: true });
    return isTheExits;
  }
}
