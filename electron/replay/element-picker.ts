// Picks through the DevTools protocol's inspect mode, so that nothing of ours ever runs inside the page.
import type { WebContents } from 'electron';

interface DomNode {
  nodeId: number;
  backendNodeId: number;
  nodeType: number;
  localName: string;
  attributes?: string[];
  children?: DomNode[];
}

interface PickedField {
  name: string;
  spec: string;
}

const ELEMENT_NODE = 1;
const HIGHLIGHT = { showInfo: true, contentColor: { r: 40, g: 89, b: 197, a: 0.3 } };
/** Names with long numbers tend to belong to one page, or to one build of a site. */
const STABLE_NAME = /^(?!.*\d{2})[a-z_][\w-]*$/i;

function attribute({ attributes = [] }: DomNode, name: string): string {
  const index = attributes.findIndex((value, at) => at % 2 === 0 && value === name);
  return index < 0 ? '' : (attributes[index + 1] ?? '');
}

/** The elements from the root down to the one wanted. */
function pathTo(node: DomNode, backendNodeId: number): DomNode[] | null {
  if (node.backendNodeId === backendNodeId) return node.nodeType === ELEMENT_NODE ? [node] : [];
  for (const child of node.children ?? []) {
    const below = pathTo(child, backendNodeId);
    if (below) return node.nodeType === ELEMENT_NODE ? [node, ...below] : below;
  }
  return null;
}

function stepOf(node: DomNode): { step: string; word: string } {
  const [id, property] = [attribute(node, 'id'), attribute(node, 'itemprop')];
  if (STABLE_NAME.test(property)) return { step: `[itemprop="${property}"]`, word: property };
  if (STABLE_NAME.test(id)) return { step: `#${id}`, word: id };
  const className = attribute(node, 'class')
    .split(/\s+/)
    .find((name) => STABLE_NAME.test(name));
  const tag = STABLE_NAME.test(node.localName) ? node.localName : '*';
  return className
    ? { step: `${tag}.${className}`, word: className }
    : { step: tag, word: tag === 'h1' ? 'title' : node.localName };
}

/** The shortest selector whose first match is the element, counting siblings only where names do not suffice. */
async function selectorFor(path: DomNode[], isFirstMatch: (selector: string) => Promise<boolean>): Promise<string> {
  const named = path.map((node) => stepOf(node).step);
  const counted = path.map((node, depth) => {
    const place = path[depth - 1]?.children?.filter(({ localName }) => localName === node.localName).indexOf(node) ?? 0;
    return place > 0 ? `${named[depth]}:nth-of-type(${place + 1})` : (named[depth] as string);
  });
  for (const steps of [named, counted]) {
    for (let from = steps.length - 1; from >= 0; from--) {
      const selector = steps.slice(from).join(' > ');
      if (await isFirstMatch(selector)) return selector;
    }
  }
  return counted.join(' > ');
}

/** Resolves with null when `signal` aborts, the user presses Escape or the page goes away. */
export async function pickElement(contents: WebContents, signal: AbortSignal): Promise<PickedField | null> {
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
    const node = path?.at(-1);
    if (!path || !node)
      throw new Error('That element is inside a frame or a shadow tree, where a selector cannot reach.');
    const selector = await selectorFor(path, async (candidate) => {
      const found = await devTools.sendCommand('DOM.querySelector', { nodeId: root.nodeId, selector: candidate });
      return found.nodeId === node.nodeId;
    });
    return { name: stepOf(node).word, spec: node.localName === 'img' ? `${selector}@src` : selector };
  } finally {
    devTools.removeAllListeners('message');
    if (!contents.isDestroyed() && devTools.isAttached()) devTools.detach();
  }
}
