import { Box, Group, Paper, Title } from "@mantine/core";
import { Fragment, type ReactNode, useId, useState } from "react";
import { Hint } from "./text";
import classes from "./ui.module.css";

interface Props {
  title?: ReactNode;
  hint?: ReactNode;
  actions?: ReactNode;
  /** For tables and rows, which reach the panel's edges. */
  flush?: boolean;
  children: ReactNode;
}

export function Panel({ title, hint, actions, flush, children }: Props) {
  const id = useId();
  return (
    <Paper
      component="section"
      withBorder
      aria-labelledby={title ? id : undefined}
      style={{ overflow: "clip" }}
    >
      {title && (
        <Group justify="space-between" wrap="nowrap" className={classes.panelHeader}>
          <div>
            <Title order={2} size="h3" id={id}>
              {title}
            </Title>
            {hint && <Hint>{hint}</Hint>}
          </div>
          <Group gap="xs" wrap="nowrap" flex="none">
            {actions}
          </Group>
        </Group>
      )}
      {flush ? <Rows>{children}</Rows> : <Box p="md">{children}</Box>}
    </Paper>
  );
}

export const Rows = ({ children }: { children: ReactNode }) => (
  <div className={classes.rows}>{children}</div>
);

export const Row = ({ sunken, children }: { sunken?: boolean; children: ReactNode }) => (
  <Box px="md" py="sm" bg={sunken ? "var(--sunken)" : undefined}>
    {children}
  </Box>
);

interface FoldProps {
  summary: ReactNode;
  startOpen?: boolean;
  children: ReactNode;
}

/** Builds its content only while open: a report can fold hundreds of rows or editors. */
export function Fold({ summary, startOpen = false, children }: FoldProps) {
  const [open, setOpen] = useState(startOpen);
  return (
    <details
      className={classes.fold}
      open={open}
      onToggle={(event) => setOpen(event.currentTarget.open)}
    >
      <summary>{summary}</summary>
      {open && <Rows>{children}</Rows>}
    </details>
  );
}

/** Names and their values. An entry without a value is left out. */
export function Facts({ facts }: { facts: Record<string, ReactNode> }) {
  return (
    <dl className={classes.facts}>
      {Object.entries(facts)
        .filter(([, value]) => value || value === 0)
        .map(([name, value]) => (
          <Fragment key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </Fragment>
        ))}
    </dl>
  );
}
