// The import rules. Biome forbids cycles between files; its own rules would need a block for each layer.
import { readdirSync, readFileSync } from 'node:fs';
import { join, posix } from 'node:path';
import { ROOT } from './bundles.ts';

/** From the bottom. A folder imports only from those before it. */
const LAYERS: Record<string, string> = {
  src: 'protocol system settings pacing inspect archive transport frontier collection backend capture browser analysis crawl demo engine remote index.ts cli',
  renderer:
    'shared settings start target fleet archive exits extract changes links frontier monitor audit shell remote main.tsx env.d.ts',
};
/** What each part of the project may not import, as a path from the root or a package's name. */
const FORBIDDEN: Record<string, RegExp> = {
  'src/': /^(electron|react|renderer|scripts|test)\b/,
  'src/protocol/': /^node:/,
  'src/pacing/': /^node:(fs|net|http|timers)/,
  'renderer/': /^(node:|electron|src\/(?!protocol))/,
  'electron/': /^(renderer|src\/(?!protocol|system|settings|remote|.*recipe-file))/,
  'scripts/': /^test\//,
};

function layerOf(path: string): number {
  const [top = '', folder = ''] = path.split('/');
  return LAYERS[top]?.split(' ').indexOf(folder) ?? 0;
}

const problems: string[] = [];
for (const top of ['src', 'renderer', 'electron', 'scripts']) {
  for (const name of readdirSync(join(ROOT, top), { recursive: true, encoding: 'utf8' })) {
    const path = `${top}/${name.replaceAll('\\', '/')}`;
    if (!/\.tsx?$/.test(path)) continue;
    if (layerOf(path) < 0) problems.push(`${path} is in no layer`);
    for (const [, given = ''] of readFileSync(join(ROOT, path), 'utf8').matchAll(/\b(?:from |import[ (])'([^']+)'/g)) {
      const target = given.startsWith('.') ? posix.join(posix.dirname(path), given) : given;
      const isUpward = target.startsWith(`${top}/`) && layerOf(target) > layerOf(path);
      const isForbidden = Object.entries(FORBIDDEN).some(([part, rule]) => path.startsWith(part) && rule.test(target));
      if (isUpward || isForbidden) problems.push(`${path} may not import ${target}`);
    }
  }
}
for (const problem of problems) console.error(`${problem}. See "Folders" in docs/architecture.md.`);
process.exitCode = Number(problems.length > 0);
