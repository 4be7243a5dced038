import { tmpdir } from 'node:os';
import { CapturePipeline } from '../capture/capture.ts';
import { newSessionId, Permits } from '../capture/permits.ts';
import { inspect } from '../inspect/inspect.ts';
import { ExitLimiter } from '../pacing/exits/exit-limiter.ts';
import type { PaceMemory } from '../pacing/limiter.ts';
import { LocalLimiter } from '../pacing/local-limiter.ts';
import type { Settings } from '../protocol/settings.ts';
import { targetSettings } from '../settings/resolve.ts';
import type { Secrets } from '../settings/secrets.ts';
import { systemClock } from '../system/clock.ts';
import { CookieJars } from '../transport/cookie-jars.ts';
import { Http1Transport } from '../transport/http1.ts';
import { Resolver } from '../transport/resolver.ts';
import type { EngineOptions } from './events.ts';

interface Apart extends Pick<EngineOptions, 'lookup' | 'clock'> {
  settings: Settings;
  secrets: Secrets;
  /** The user has given them, so their hosts may be private. */
  urls: string[];
  signal: AbortSignal;
  memoryOf?(target: string): PaceMemory;
}

/** The pipeline for requests outside any run: paced, guarded and sent by the proxies, but not archived. */
export function pipelineApart(apart: Apart): { pipeline: CapturePipeline; close(): void } {
  const { secrets, urls, signal, lookup, clock = systemClock, memoryOf = () => ({}) } = apart;
  const settings = (): Settings => apart.settings;
  const hosts = new Set(urls.map((url) => new URL(url).hostname));
  const seedHosts = { isSeedHost: (host: string) => hosts.has(host), wasPrivate: () => true };
  const jars = new CookieJars();
  const transport = new Http1Transport({ settings, secrets, jars, seedHosts, resolver: new Resolver(lookup) });
  const tuningFor = (target: string): ReturnType<typeof targetSettings> => targetSettings(settings(), target);
  const limiter = new LocalLimiter({ tuningFor, memoryOf, random: Math.random });
  const exits = new ExitLimiter({ targetLimiter: () => limiter, settings, park() {}, newSessionId });
  const stages = { permits: new Permits(exits, clock), transport, jars, inspector: { inspect } };
  const pipeline = new CapturePipeline({ ...stages, clock, settings, spoolDir: tmpdir(), signal });
  return { pipeline, close: () => transport.close() };
}
