import { type ReactElement, useState } from 'react';
import { plural } from '../../src/protocol/format.ts';
import { diff } from '../../src/protocol/patch.ts';
import { Dialog, DialogButtons } from '../shared/dialog.tsx';
import { edit } from '../shared/edit-settings.ts';
import { Problem, Scroller } from '../shared/parts.tsx';
import { runAction, useApp } from '../shared/store.ts';
import { useDebounced, useQuery } from '../shared/use-query.ts';

export function ExcludeDialog({ initial, onClose }: { initial: string; onClose(): void }): ReactElement {
  const [pattern, setPattern] = useState(initial);
  const typed = useDebounced(pattern);
  const preview = useQuery('previewExclusion', typed ? { pattern: typed } : null);
  const exclude = (): void =>
    runAction(async () => {
      const { exclude: patterns = [] } = useApp.getState().config;
      onClose();
      await edit(diff(patterns, [...patterns, pattern], ['exclude']), 'The exclusion is in force.');
    });
  return (
    <Dialog title="Exclude URLs" onClose={onClose}>
      <input
        className="mono"
        aria-label="Regular expression"
        placeholder="A regular expression, such as /calendar/ or \?sort="
        value={pattern}
        onChange={(event) => setPattern(event.target.value)}
      />
      <Problem text={preview.error} />
      <p role="status">
        {preview.data ? (
          <b>It would remove {plural(preview.data.count, 'queued URL')}.</b>
        ) : (
          'Type a pattern to see what it would remove.'
        )}
      </p>
      <div className="card" style={{ height: 190 }}>
        <Scroller label="URLs that would be removed" className="padded">
          {preview.data?.examples.map((url) => (
            <p key={url} className="clip">
              {url}
            </p>
          ))}
        </Scroller>
      </div>
      <DialogButtons
        onCancel={onClose}
        disabled={!preview.data || !preview.isCurrent || typed !== pattern}
        onClick={exclude}
      >
        Exclude
      </DialogButtons>
    </Dialog>
  );
}
