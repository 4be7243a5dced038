// A disk whose writes, syncs and renames can be made to fail. A test file puts it in place with:
//   vi.mock('node:fs', async (original) => (await import('../support/faults.ts')).faultyFs(await original()));
// and the same for 'node:fs/promises' with `faultyPromises`. SQLite's own writes do not pass through it.
export type Operation = 'write' | 'sync' | 'rename' | 'remove';

/** Called before each operation. It throws to make that fail. */
export const disk: { before: ((operation: Operation, path: string) => void) | null } = { before: null };

export const diskError = (code: string) => Object.assign(new Error(`${code}: the test's disk failed`), { code });

function guard(target: object, operations: Record<string, Operation>, isAsync: boolean) {
  const guarded = {};
  for (const [name, operation] of Object.entries(operations)) {
    const real = target[name].bind(target);
    const call = (...args: unknown[]) => {
      disk.before?.(operation, String(args[0]).slice(0, 500));
      return real(...args);
    };
    guarded[name] = isAsync ? async (...args: unknown[]) => call(...args) : call;
  }
  return guarded;
}

export const faultyFs = (fs: object) => ({
  ...fs,
  ...guard(fs, { writevSync: 'write', fsyncSync: 'sync', renameSync: 'rename', appendFileSync: 'write' }, false),
});

export const faultyPromises = (fs: typeof import('node:fs/promises')) => ({
  ...fs,
  ...guard(fs, { rename: 'rename', truncate: 'write', rm: 'remove' }, true),
  async open(...args: Parameters<typeof fs.open>) {
    const file = await fs.open(...args);
    const operations = { appendFile: 'write', writeFile: 'write', sync: 'sync', datasync: 'sync' } as const;
    return Object.assign(file, guard(file, operations, true));
  },
});
