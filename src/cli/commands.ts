import type { Command } from 'commander';

type Add = (program: Command) => void;

/** The commands in the order of the help, each group with the loader of its code. */
const COMMANDS: [names: string[], load: () => Promise<Add>][] = [
  [['crawl'], async () => (await import('./crawl.ts')).addCrawl],
  [['resume'], async () => (await import('./crawl.ts')).addResume],
  [['status'], async () => (await import('./status.ts')).addStatus],
  [['pause', 'stop', 'set', 'add'], async () => (await import('./steer.ts')).addSteering],
  [['why'], async () => (await import('./status.ts')).addWhy],
  [['login'], async () => (await import('./login.ts')).addLogin],
  [['audit'], async () => (await import('./audit.ts')).addAudit],
  [['seeds'], async () => (await import('./seeds.ts')).addSeeds],
  [['ls'], async () => (await import('./reading.ts')).addLs],
  [['cat'], async () => (await import('./reading.ts')).addCat],
  [['verify'], async () => (await import('./jobs.ts')).addVerify],
  [['extract'], async () => (await import('./extract.ts')).addExtract],
  [['search'], async () => (await import('./search.ts')).addSearch],
  [['links'], async () => (await import('./links.ts')).addLinks],
  [['diff'], async () => (await import('./diff.ts')).addDiff],
  [['watch'], async () => (await import('./watch.ts')).addWatch],
  [['import', 'export', 'report', 'reindex', 'prune'], async () => (await import('./jobs.ts')).addJobs],
  [['serve'], async () => (await import('./monitor.ts')).addServe],
  [['worker'], async () => (await import('./crawl.ts')).addWorker],
  [['fleet'], async () => (await import('./fleet.ts')).addFleet],
  [['demo'], async () => (await import('./demo.ts')).addDemo],
  [[], async () => (await import('./monitor.ts')).addMonitor],
];

export const isCommand = (word: string): boolean => COMMANDS.some(([names]) => names.includes(word));

/** Adds the command that the first word names, or all if it names none. Loading all takes longer than most commands. */
export async function addCommands(program: Command, firstWord = ''): Promise<void> {
  const named = COMMANDS.filter(([names]) => names.includes(firstWord));
  for (const add of await Promise.all((named.length > 0 ? named : COMMANDS).map(([, load]) => load()))) add(program);
}
