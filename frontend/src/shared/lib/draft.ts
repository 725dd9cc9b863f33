import { useState } from "react";

function read<Draft>(key: string): Draft | undefined {
  try {
    return JSON.parse(sessionStorage.getItem(key) ?? localStorage.getItem(key) ?? "") as Draft;
  } catch {
    return undefined;
  }
}

/**
 * Unsaved work that outlives a reload, a closed tab and an expired session.
 *
 * Each tab also keeps a copy of its own, so two tabs on one profile do not overwrite each other.
 */
export function useDraft<Draft>(owner: string | number, name: string) {
  const key = `stockade.draft.${owner}.${name}`;
  const [draft, setDraft] = useState(() => read<Draft>(key));
  const [stored, setStored] = useState(true);

  function keep(next: Draft) {
    setDraft(next);
    try {
      sessionStorage.setItem(key, JSON.stringify(next));
      localStorage.setItem(key, JSON.stringify(next));
      setStored(true);
    } catch {
      setStored(false);
    }
  }

  function discard() {
    setDraft(undefined);
    setStored(true);
    if (localStorage.getItem(key) === JSON.stringify(draft)) localStorage.removeItem(key);
    sessionStorage.removeItem(key);
  }

  return { draft, stored, keep, discard };
}
