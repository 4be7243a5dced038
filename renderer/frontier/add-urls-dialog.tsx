import { type ReactElement, useState } from 'react';
import { callEngine } from '../shared/bridge.ts';
import { Dialog, DialogButtons, useSubmit } from '../shared/dialog.tsx';
import { Problem } from '../shared/parts.tsx';
import { addSeeds, queueUrls } from '../shared/queue-urls.ts';
import { useDebounced, useLoad } from '../shared/use-query.ts';
import { SeedBox } from '../start/seed-box.tsx';

export function AddUrlsDialog({ onClose }: { onClose(): void }): ReactElement {
  const [text, setText] = useState('');
  const typed = useDebounced(text);
  const read = useLoad(typed, () => callEngine('readSeeds', { text: typed })).data;
  const [add, error] = useSubmit(async () => {
    await queueUrls(read?.urls ?? [], () => addSeeds(text));
    onClose();
  });
  return (
    <Dialog title="Add URLs" onClose={onClose}>
      <p className="quiet">They become seeds of this run, so their links are followed under its scope.</p>
      <SeedBox text={text} read={read} onChange={setText} onSubmit={add} />
      <Problem text={error} />
      <DialogButtons onCancel={onClose} disabled={!read?.urls.length} onClick={add}>
        Add
      </DialogButtons>
    </Dialog>
  );
}
