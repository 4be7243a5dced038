import { useEffect } from 'react';
import { importFiles } from '../shared/actions.ts';
import { bridge } from '../shared/bridge.ts';
import { showFailedAttempt, useApp } from '../shared/store.ts';

const ARCHIVE_NAME = /\.(w?arc(\.gz)?|warc\.zst|wacz)$/i;

/** WARC, WACZ and ARC files dropped anywhere on the window are imported. */
export function useDroppedArchives(): void {
  useEffect(() => {
    const listening = new AbortController();
    const options = { capture: true, signal: listening.signal };
    addEventListener(
      'dragover',
      (event) => event.dataTransfer?.types.includes('Files') && event.preventDefault(),
      options,
    );
    const drop = (event: DragEvent): void => {
      const files = [...(event.dataTransfer?.files ?? [])];
      const archives = files.filter(({ name }) => ARCHIVE_NAME.test(name));
      if (files.length > 0) event.preventDefault();
      if (archives.length === 0) {
        // The start screen takes seed lists too.
        if (files.length > 0 && useApp.getState().screen !== 'start')
          showFailedAttempt('Only .warc, .warc.gz, .warc.zst, .wacz, .arc and .arc.gz files can be imported.');
        return;
      }
      event.stopPropagation();
      importFiles(archives.map((file) => bridge.pathOf(file)));
    };
    addEventListener('drop', drop, options);
    return () => listening.abort();
  }, []);
}
