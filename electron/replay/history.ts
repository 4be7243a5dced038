import type { WebContents } from 'electron';

const USER_INPUTS = ['mouseDown', 'rawKeyDown', 'keyDown', 'gestureTap'];

/**
 * Returns the way to step through a view's history. A page that moves on by itself is dropped from it, since going back
 * to that page would only send the reader forward again.
 */
export function readersHistory(contents: WebContents): (offset: number) => void {
  const history = contents.navigationHistory;
  let [index, hasReaderActed] = [-1, false];
  contents.on('input-event', (_event, { type }) => {
    hasReaderActed ||= USER_INPUTS.includes(type);
  });
  contents.on('did-navigate-in-page', () => {
    index = history.getActiveIndex();
  });
  contents.on('did-navigate', () => {
    if (!hasReaderActed && index >= 0 && history.getActiveIndex() > index) history.removeEntryAtIndex(index);
    [index, hasReaderActed] = [history.getActiveIndex(), false];
  });
  return (offset) => {
    hasReaderActed = true;
    history.goToOffset(offset);
  };
}
