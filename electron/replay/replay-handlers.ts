import { writeFile } from 'node:fs/promises';
import { app, type BrowserWindow, type WebContents } from 'electron';
import type { DesktopOutput, desktopSchemas, ReplaySlot } from '../../src/protocol/desktop.ts';
import type { Handlers } from '../../src/protocol/requests.ts';
import { askWhereToSave } from '../dialogs.ts';
import { readPreferences, updatePreferences } from '../preferences.ts';
import { pickElement } from './element-picker.ts';
import type { ReplayView } from './replay-view.ts';

const MAX_SCREENSHOT_HEIGHT_PX = 16_000;

type All = Handlers<typeof desktopSchemas>;

/** The whole page, and not only the part in view. */
async function screenshot({ debugger: devTools }: WebContents): Promise<Buffer> {
  devTools.attach('1.3');
  try {
    const { contentSize } = await devTools.sendCommand('Page.getLayoutMetrics');
    const clip = {
      x: 0,
      y: 0,
      width: contentSize.width,
      height: Math.min(MAX_SCREENSHOT_HEIGHT_PX, contentSize.height),
      scale: 1,
    };
    const { data } = await devTools.sendCommand('Page.captureScreenshot', { captureBeyondViewport: true, clip });
    return Buffer.from(data, 'base64');
  } finally {
    devTools.detach();
  }
}

export function replayHandlers(
  window: BrowserWindow,
  views: Record<ReplaySlot, ReplayView>,
): Pick<All, keyof All & `replay${string}`> {
  let picking: AbortController | null = null;
  // Kept here too, so that the choice holds even if it cannot be saved.
  let scripts: DesktopOutput<'replayScripts'> = app.commandLine.hasSwitch('no-sandbox')
    ? readPreferences().unsandboxedScripts
    : 'sandboxed';
  return {
    replayShow(requested) {
      const mayRun = scripts === 'sandboxed' || scripts === 'allowed';
      return views[requested.slot].show({ ...requested, scripts: requested.scripts && mayRun });
    },
    replayScripts({ choice }) {
      if (!choice || scripts === 'sandboxed') return scripts;
      updatePreferences({ unsandboxedScripts: choice });
      scripts = choice;
      return scripts;
    },
    replayPlace: ({ slot, bounds, pageWidth }) => views[slot].place(bounds, pageWidth),
    replayGo: ({ to }) => views.main.step(to === 'back' ? -1 : 1),
    async replaySave({ format }) {
      const { contents } = views.main;
      const path = await askWhereToSave(window, contents.getTitle(), { [format.toUpperCase()]: [format] });
      if (path)
        await writeFile(
          path,
          await (format === 'pdf' ? contents.printToPDF({ printBackground: true }) : screenshot(contents)),
        );
      return path;
    },
    replayPick({ isOn }) {
      picking?.abort();
      picking = isOn ? new AbortController() : null;
      return picking && pickElement(views.main.contents, picking.signal);
    },
    replayClose: ({ slot }) => views[slot].close(),
  };
}
