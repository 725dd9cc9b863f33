import { ActionIcon, Box, CopyButton, Text, Tooltip } from "@mantine/core";
import { IconCheck, IconCopy } from "@tabler/icons-react";
import type { ReactNode } from "react";
import classes from "./ui.module.css";

interface Props {
  children: ReactNode;
}

export const Mono = ({ children }: Props) => <code className={classes.mono}>{children}</code>;

export const Block = ({ children }: Props) => <pre className={classes.block}>{children}</pre>;

export const Tag = ({ children }: Props) => <span className={classes.tag}>{children}</span>;

export const Dim = ({ children }: Props) => (
  <Text span inherit c="dimmed">
    {children}
  </Text>
);

export const Hint = ({ children }: Props) => (
  <Text size="xs" c="dimmed">
    {children}
  </Text>
);

/** A sentence from the server, which puts code between backticks. */
export function Sentence({ children }: { children: string }) {
  const parts = children.split(/`([^`]+)`/);
  return parts.map((part, index) => (index % 2 ? <Mono key={index}>{part}</Mono> : part));
}

export function CopyBlock({ text, label }: { text: string; label: string }) {
  return (
    <Box pos="relative">
      <pre className={classes.block} style={{ paddingRight: 40 }} aria-label={label}>
        {text}
      </pre>
      {/* Browsers offer the clipboard only over HTTPS and on loopback. */}
      {window.isSecureContext && (
        <CopyButton value={text}>
          {({ copied, copy }) => (
            <Tooltip label={copied ? "Copied" : "Copy"}>
              <ActionIcon
                pos="absolute"
                top={4}
                right={4}
                variant="subtle"
                aria-label="Copy"
                onClick={copy}
              >
                {copied ? <IconCheck size={16} /> : <IconCopy size={16} />}
              </ActionIcon>
            </Tooltip>
          )}
        </CopyButton>
      )}
    </Box>
  );
}
