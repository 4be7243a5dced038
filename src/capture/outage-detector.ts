import { networkInterfaces } from 'node:os';
import type { Exchange } from '../transport/transport.ts';
import type { CaptureRequest } from './request.ts';

const TARGETS_FOR_OUTAGE = 3;
const FIRST_WAIT_MS = 2000;
const LONGEST_WAIT_MS = 60_000;
/** Several sites that stay silent for this long while the machine has a network are taken to be down. */
const LONGEST_GUESSED_OUTAGE_MS = 3_600_000;
const LOOPBACK_HOST = /(^|\.)localhost$|^127\.|^\[?::1\]?$/;

export function machineHasNetwork(): boolean {
  const addresses = Object.values(networkInterfaces()).flat();
  return addresses.some((entry) => entry && !entry.internal && !/^(fe80:|169\.254\.)/.test(entry.address));
}

interface NetworkHooks {
  hasNetwork(): boolean;
  hasWorked(target: string): boolean;
  /** Hold all requests for this long, then try again. */
  wait(reason: string, waitMs: number): void;
}

/** Tells this machine's failures from the sites', so that an outage of ours never fails the queue. */
export class OutageDetector {
  private readonly silentTargets = new Set<string>();
  private outageSinceMs: number | null = null;
  private anyRemoteAnswer = false;

  constructor(private readonly hooks: NetworkHooks) {}

  isOurFault(
    { url, target }: Pick<CaptureRequest, 'url' | 'target'>,
    { failure, address, wasReached }: Pick<Exchange, 'failure' | 'address' | 'wasReached'>,
    nowMs: number,
  ): boolean {
    if (failure?.kind === 'ours') {
      if (/open files/.test(failure.message)) this.hooks.wait(`${failure.message}. Lower maxSockets`, FIRST_WAIT_MS);
      return true;
    }
    if (LOOPBACK_HOST.test(target) || (failure && LOOPBACK_HOST.test(address ?? new URL(url).hostname))) return false;
    if (!failure || (wasReached && this.hooks.hasNetwork())) {
      this.silentTargets.clear();
      this.outageSinceMs = null;
      this.anyRemoteAnswer = true;
      return false;
    }
    const hasWorked = this.hooks.hasWorked(target);
    if (failure.kind === 'permanent' || !(hasWorked || this.anyRemoteAnswer)) return false;
    if (hasWorked) this.silentTargets.add(target);
    const outageMs = nowMs - (this.outageSinceMs ?? nowMs);
    const looksLikeOutage = this.silentTargets.size >= TARGETS_FOR_OUTAGE || (hasWorked && failure.kind === 'offline');
    if (this.hooks.hasNetwork() && !(looksLikeOutage && outageMs < LONGEST_GUESSED_OUTAGE_MS)) return false;
    this.outageSinceMs ??= nowMs;
    this.hooks.wait('The network seems to be down', Math.min(LONGEST_WAIT_MS, Math.max(FIRST_WAIT_MS, outageMs / 2)));
    return true;
  }
}
