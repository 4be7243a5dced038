// Follows each guide as its reader would, against the practice sites.
import { cpSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { expect, onTestFinished, test, vi } from 'vitest';
import { hasChromium } from '../e2e/browser.ts';
import { cli, startCli, tempDir } from '../support/crawl.ts';
import { GUIDES, linesOf, missingFrom, type Step, stepsOf, wordsOf } from './guide.ts';

const PATIENTLY = { timeout: 180_000, interval: 200 };
/** The guides name the default ports, and the test takes free ones. */
const PORTS: Record<string, string> = { demo: '7600', serve: '7610' };

class Reader {
  private readonly ports = new Map<string, string>();
  private readonly terminals = new Map<string, ReturnType<typeof startCli>>();

  async follow({ language, options, text, shown }: Step) {
    if (language === 'yaml' && options.file) writeFileSync(options.file, text);
    if (language === 'csv') this.expectShown(readFileSync(options.file ?? '', 'utf8'), linesOf(text));
    if (language === 'powershell') {
      const [, name = '', value] = /^\$env:(\w+) = "(.+)"\n$/.exec(text) ?? [];
      expect(process.env[name]).toBe(value ?? 'set in the same way for sh');
    }
    if (language !== 'sh') return;

    const exitCode = Number(options.exit ?? 0);
    if ('background' in options || 'interrupt' in options) {
      const name = await this.start(text.trim(), shown);
      if ('interrupt' in options) expect(await this.interrupt(name)).toBe(exitCode);
      return;
    }
    const runAll = async () => {
      let output = '';
      for (const command of linesOf(text)) output += await this.run(command, exitCode);
      this.expectShown(output, shown);
    };
    await ('poll' in options ? vi.waitFor(runAll, { ...PATIENTLY, interval: 1000 }) : runAll());
  }

  /** Starts a command in a terminal of its own, and waits until it has printed what is shown. */
  async start(command: string, shown: string[]) {
    const [program, name = '', ...args] = wordsOf(this.withPorts(command));
    expect(program).toBe('andante');
    await this.interrupt(name);
    const port = PORTS[name];
    const terminal = startCli(name, ...args, ...(port ? ['--port', this.ports.get(port) ?? '0'] : []));
    this.terminals.set(name, terminal);
    let stdout = '';
    terminal.child.stdout.on('data', (chunk) => (stdout += chunk));
    await vi.waitFor(() => {
      const [, taken] = /:(\d+)\//.exec(stdout) ?? [];
      if (port) this.ports.set(port, taken ?? expect.fail(`${command} has no address: ${terminal.stderr()}`));
      this.expectShown(`${stdout}\n${terminal.stderr()}`, shown);
    }, PATIENTLY);
    return name;
  }

  async close() {
    for (const name of [...this.terminals.keys()].reverse()) await this.interrupt(name);
  }

  private async interrupt(name: string) {
    const terminal = this.terminals.get(name);
    this.terminals.delete(name);
    terminal?.child.kill('SIGINT');
    return (await terminal?.result)?.code;
  }

  private async run(command: string, exitCode: number) {
    const [, variable, value] = /^export (\w+)="([\w-]+)"$/.exec(command) ?? [];
    const [program, ...args] = variable ? [] : wordsOf(this.withPorts(command));
    if (variable) vi.stubEnv(variable, value);
    else if (program === 'cp' && args[0] === '-r') cpSync(args[1], args[2], { recursive: true });
    else if (program === 'rm') rmSync(args[0]);
    else {
      expect(program).toBe('andante');
      const { code, stdout, stderr } = await cli(...args);
      expect(code, `${command}\n${stderr}`).toBe(exitCode);
      return `${stdout}\n${stderr}\n`;
    }
    return '';
  }

  private withPorts(text: string) {
    return text.replace(/(?<=:)\d+(?=\/)/g, (port) => this.ports.get(port) ?? port);
  }

  private expectShown(output: string, shown: string[]) {
    expect(missingFrom(output, linesOf(this.withPorts(shown.join('\n')))), output).toEqual([]);
  }
}

for (const guide of GUIDES) {
  const steps = stepsOf(guide);
  const needsBrowser = steps.some(({ text }) => /--render|--check-replay/.test(text));

  test.runIf(hasChromium || !needsBrowser)(`${guide} works as written`, { timeout: 480_000 }, async () => {
    const [before, reader] = [process.cwd(), new Reader()];
    process.chdir(tempDir());
    onTestFinished(() => process.chdir(before));
    if (steps[0]?.text !== 'andante demo\n') await reader.start('andante demo', []);
    for (const step of steps) await reader.follow(step);
    await reader.close();
  });
}
