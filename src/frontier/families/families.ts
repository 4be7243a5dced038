/** What a run has learned of one family. */
export interface Family {
  id: number;
  pattern: string;
  target: string;
  fetched: number;
  /** Pages that brought new content, or led to it. */
  new: number;
  /** Pages that did neither. Errors and the like are not counted either way. */
  barren: number;
  /** Why it is held, or null. */
  reason: string | null;
}

export interface FamilyStore {
  read(id: number): Family | undefined;
  save(family: Family): void;
}
