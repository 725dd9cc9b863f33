import { Button, FileButton, Group, Paper, Stack, Text } from "@mantine/core";
import { IconFiles, IconFolder } from "@tabler/icons-react";
import type { InputHTMLAttributes } from "react";
import { count } from "@/shared/lib/format";

const FOLDER = {
  webkitdirectory: "",
  "aria-label": "Folder",
} as InputHTMLAttributes<HTMLInputElement>;

interface Props {
  files: File[];
  onChange: (files: File[]) => void;
}

export function FilePicker({ files, onChange }: Props) {
  const [first] = files;
  return (
    <Paper withBorder p="md" bg="var(--sunken)" style={{ borderStyle: "dashed" }}>
      <Stack align="center" gap="xs">
        <Group gap="xs" justify="center">
          <FileButton multiple inputProps={{ "aria-label": "Files" }} onChange={onChange}>
            {(props) => (
              <Button variant="default" leftSection={<IconFiles size={16} />} {...props}>
                Choose files or a tarball
              </Button>
            )}
          </FileButton>
          <FileButton multiple inputProps={FOLDER} onChange={onChange}>
            {(props) => (
              <Button variant="default" leftSection={<IconFolder size={16} />} {...props}>
                Choose a folder
              </Button>
            )}
          </FileButton>
        </Group>
        <Text c={first ? undefined : "dimmed"}>
          {files.length > 1 ? count(files.length, "file") : (first?.name ?? "Nothing chosen yet")}
        </Text>
      </Stack>
    </Paper>
  );
}
