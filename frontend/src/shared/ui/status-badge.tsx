import { Tooltip } from "@mantine/core";
import classes from "./ui.module.css";

export type Tone = "good" | "warn" | "bad" | "info" | "unknown" | "neutral";

export interface Status {
  label: string;
  tone: Tone;
  meaning?: string;
}

export const toneColour = (tone: Tone) => `var(--${tone})`;

/** A state, always as a word beside its colour. */
export function StatusBadge({ label, tone, meaning }: Status) {
  return (
    <Tooltip label={meaning} disabled={!meaning}>
      <span className={classes.badge} style={{ color: toneColour(tone) }}>
        {label}
      </span>
    </Tooltip>
  );
}
