import { expect, test } from 'vitest';
import { SendLog, type SentRequest } from '../../src/pacing/send-log.ts';
import { seededRandom } from '../support/random.ts';

const KEEP_MS = 900_000;

test.each([0.05, 2, 8, 60])('at %d a second the log gives back its latest requests as they were', (rate) => {
  const random = seededRandom(7);
  const log = new SendLog();
  const sent: SentRequest[] = [];
  let nowMs = 0;
  while (sent.length < 8000) {
    nowMs += (random() * 2000) / rate;
    const send: SentRequest = { atMs: nowMs, outcome: 'accepted', rate: 0, inFlight: 0 };
    log.add(send, KEEP_MS);
    const chance = random();
    if (chance < 0.05) log.remove(send);
    else sent.push(Object.assign(send, chance > 0.9 && { outcome: chance > 0.95 ? 'limit' : 'shut' }));
  }
  const kept = log.all();
  const withinTime = sent.filter(({ atMs }) => atMs >= nowMs - KEEP_MS).length;
  expect(kept).toEqual(sent.slice(-kept.length));
  expect(kept.length).toBeGreaterThanOrEqual(Math.min(withinTime, 2250));
  expect(kept.length).toBeLessThanOrEqual(Math.min(withinTime + 130, 3000));
  expect(log.size).toBe(kept.length);
  const accepted = kept.filter(({ outcome }) => outcome === 'accepted');
  expect(log.acceptedRate(0, nowMs)).toBeCloseTo((accepted.length / nowMs) * 1000, 9);
});
