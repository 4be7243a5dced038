import { createHash } from 'node:crypto';

const WORDS = `river stone market winter harbour lantern orchard bridge meadow copper valley letter garden engine island
  forest tower mill cloud ferry village summer cellar road weaver salt barley window chapel canal timber council map
  crosses follows shelters supplies replaces borders feeds outlasts hides carries joins measures faces floods warms
  old narrow quiet northern busy ruined small distant early famous steep wooden green public second`.split(/\s+/);
const MARKER = /The keyword here is k[0-9a-f]{12}/g;

export const TOPICS =
  `Amber Basalt Cedar Delta Estuary Fjord Granite Heather Isthmus Juniper Kestrel Lagoon Marble Nettle
  Obsidian Prairie Quartz Reef Savanna Tundra Upland Volcano Willow Xenon Yarrow Zephyr`.split(/\s+/);

const digest = (name: string): Buffer => createHash('sha512').update(name).digest();

/** A sentence that only the piece of content with this name holds. No markup or typography changes it. */
export const markerFor = (name: string): string => `The keyword here is k${digest(name).toString('hex', 0, 6)}`;

export const markersIn = (text: string): string[] => text.match(MARKER) ?? [];

/** A paragraph of 60 words, the same for the same name, so that pages differ as much as real ones. */
export function prose(name: string): string {
  const words = [...digest(name).subarray(0, 60)].map((byte) => WORDS[byte % WORDS.length]);
  return Array.from({ length: 6 }, (_, index) => `The ${words.slice(index * 10, index * 10 + 10).join(' ')}.`).join(
    ' ',
  );
}

/** Two paragraphs and then the marker, which is too far down for a listing's excerpt. */
export const article = (name: string): string => `${prose(name)}\n\n${prose(`${name}, more`)}\n\n${markerFor(name)}.`;
