import { existsSync, readFileSync } from 'node:fs';
import { has } from '../support/needs.ts';
import type { openApp } from './app.ts';

const axePath = process.env.ANDANTE_TEST_AXE ?? '';
export const hasAxe = has('axe, which "npm test" fetches', existsSync(axePath));

/** The themes differ only in their colours. Describing what passes would take axe longer than checking it. */
const OPTIONS = {
  light: { resultTypes: ['violations'] },
  dark: { resultTypes: ['violations'], runOnly: ['color-contrast', 'link-in-text-block'] },
};

/** `check` adds what axe finds serious in light and dark, and what does not fit 1024×700, to `findings`. */
export async function startAudit({ window, theme, resize }: Awaited<ReturnType<typeof openApp>>) {
  await resize(1024, 700);
  await window.evaluate(readFileSync(axePath, 'utf8'));
  const findings: string[] = [];
  const check = async (screen: string) => {
    for (const name of ['light', 'dark'] as const) {
      await theme(name);
      await window.waitForFunction(
        (dark) => matchMedia('(prefers-color-scheme: dark)').matches === dark,
        name === 'dark',
      );
      const found: string[] =
        await window.evaluate(`axe.run(${JSON.stringify(OPTIONS[name])}).then(({ violations }) => violations
          .filter(({ impact }) => impact === 'serious' || impact === 'critical')
          .map(({ id, nodes }) => id + ': ' + nodes[0].html.slice(0, 160)))`);
      findings.push(...found.map((finding) => `${screen}, ${name}: ${finding}`));
    }
    const overflowing = await window.evaluate(() =>
      [...document.querySelectorAll('main, .toolbar, .grid, .totals')]
        .filter((box) => box.scrollWidth > box.clientWidth + 1)
        .map((box) => box.className || box.tagName),
    );
    findings.push(...overflowing.map((name) => `${screen}: ${name} overflows`));
  };

  return { check, findings };
}
