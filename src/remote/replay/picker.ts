// The one script that a simple replay ever runs. The page keeps its opaque origin, and tells the monitor only what was clicked.
import { hash } from 'node:crypto';

const SCRIPT = `
let marked;
const elementOf = (event) => event.composedPath().find((node) => node instanceof HTMLElement);
addEventListener('mouseover', (event) => {
  marked?.cancel();
  const mark = { outline: '2px solid #2859c5', outlineOffset: '-1px', backgroundColor: '#2859c530', cursor: 'crosshair' };
  marked = elementOf(event)?.animate([mark, mark], { fill: 'forwards' });
}, true);
addEventListener('click', (event) => {
  event.preventDefault();
  const path = event.composedPath().filter((node) => node instanceof HTMLElement);
  const steps = path.map((node) => {
    let place = 1;
    for (let other = node; (other = other.previousElementSibling); ) place += other.localName === node.localName;
    return CSS.escape(node.localName) + ':nth-of-type(' + place + ')';
  });
  parent.postMessage({ picked: steps.reverse().join(' > ') }, '*');
}, true);`;

/** Lets this script run, and no other. */
export const allowingPicker = (policy: string): string =>
  `${policy.replace('sandbox', 'sandbox allow-scripts')}; script-src 'sha256-${hash('sha256', SCRIPT, 'base64')}'`;

/** It goes first, where none of the page's markup can enclose it. */
export const withPicker = (html: string): string =>
  html.replace(/^(?:<!doctype[^<>]*>)?/i, (doctype) => `${doctype}<script>${SCRIPT}</script>`);
