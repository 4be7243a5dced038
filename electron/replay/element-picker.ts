// Picks through the DevTools protocol's inspect mode, so that nothing of ours ever runs inside the page.
import type { WebContents } from 'electron';

interface DomNode {
  backendNodeId: number;
  nodeType: number;
  localName: string;
  children?: DomNode[];
}

const ELEMENT_NODE = 1;
const HIGHLIGHT = { showInfo: true, contentColor: { r: 40, g: 89, b: 197, a: 0.3 } };

/** The elements from the root down to the one wanted. */
function pathTo(node: DomNode, backendNodeId: number): DomNode[] | null {
  if (node.backendNodeId === backendNodeId) return node.nodeType === ELEMENT_NODE ? [node] : [];
  for (const child of node.children ?? []) {
    const below = pathTo(child, backendNodeId);
    if (below) return node.nodeType === ELEMENT_NODE ? [node, ...below] : below;
  }
  return null;
}

function selectorOf(path: DomNode[]): string {
  const steps = path.map((node, depth) => {
    const place = path[depth - 1]?.children?.filter(({ localName }) => localName === node.localName).indexOf(node) ?? 0;
    return `${node.localName.replace(/[^\w-]/g, '\\$&')}:nth-of-type(${place + 1})`;
  });
  return steps.join(' > ');
}

/** Resolves with null when `signal` aborts, the user presses Escape or the page goes away. */
export async function pickElement(contents: WebContents, signal: AbortSignal): Promise<string | null> {
  const devTools = contents.debugger;
  devTools.attach('1.3');
  try {
    const picked = new Promise<number | null>((resolve) => {
      devTools.on('message', (_event, method, parameters) => {
        if (method === 'Overlay.inspectNodeRequested') resolve(parameters.backendNodeId);
        if (method === 'Overlay.inspectModeCanceled') resolve(null);
      });
      devTools.once('detach', () => resolve(null));
      signal.addEventListener('abort', () => resolve(null));
    });
    await devTools.sendCommand('DOM.enable');
    await devTools.sendCommand('Overlay.enable');
    await devTools.sendCommand('Overlay.setInspectMode', { mode: 'searchForNode', highlightConfig: HIGHLIGHT });
    const backendNodeId = await picked;
    if (backendNodeId === null) return null;
    const { root } = (await devTools.sendCommand('DOM.getDocument', { depth: -1 })) as { root: DomNode };
    const path = pathTo(root, backendNodeId);
    if (!path?.length) throw new Error('That element is inside a frame or a shadow tree. Type a selector for it.');
    return selectorOf(path);
  } finally {
    devTools.removeAllListeners('message');
    if (!contents.isDestroyed() && devTools.isAttached()) devTools.detach();
  }
}
