// Preloaded into the process under test. On each message it collects garbage and reports what is left.
import { readdirSync } from 'node:fs';
import { isMainThread } from 'node:worker_threads';

if (isMainThread) {
  process.on('message', () => {
    const { user, system } = process.cpuUsage();
    globalThis.gc();
    const { heapUsed, arrayBuffers, rss } = process.memoryUsage();
    const after = process.cpuUsage();
    process.send({
      heapBytes: heapUsed,
      bufferBytes: arrayBuffers,
      rssBytes: rss,
      handles: process.getActiveResourcesInfo().length,
      openFiles: readdirSync('/proc/self/fd').length,
      cpuBeforeMs: (user + system) / 1000,
      cpuAfterMs: (after.user + after.system) / 1000,
    });
  });
  process.channel.unref();
}
