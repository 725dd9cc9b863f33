import { Group, NativeSelect, Paper, Tabs } from "@mantine/core";
import { type ReactNode, useCallback, useMemo, useRef, useState } from "react";
import type { Draft, Layer } from "@/shared/api/schema";
import type { Reference } from "@/shared/editor/assistance";
import { CodeEditor } from "@/shared/editor/editor";
import type { EditorHandle, QuickFix } from "@/shared/editor/types";
import { useLatest } from "@/shared/lib/latest";
import { useUrlState } from "@/shared/lib/url-state";
import { useLibraryVersion } from "@/shared/policy/api";
import { LibrarySelect } from "@/shared/policy/library-select";
import { GuardedButton } from "@/shared/ui/guarded-button";
import { ErrorNotice } from "@/shared/ui/states";
import { Hint } from "@/shared/ui/text";
import { useDraftCheck, useFormat, useHostProfiles, useSymbols } from "./api";
import { IncludedFile, type Location } from "./included-file";
import { markersOf } from "./marks";
import { PathPanel } from "./path-panel";
import { Problems } from "./problems";
import classes from "./workbench.module.css";

interface Props {
  name: string;
  layer: Layer;
  profileId?: string;
  text: string;
  libraryId: string | undefined;
  readOnly?: boolean;
  onChange: (changes: { text: string } | { libraryId: string }) => void;
  onSave: () => void;
  /** The bar under the editor. */
  children: ReactNode;
}

/** The editor with its analysis beside it. All of it works on unsaved text. */
export function Workbench(props: Props) {
  const { name, layer, profileId, text, libraryId, readOnly, onChange } = props;
  const [url, update] = useUrlState();
  const hostIds = layer === "container" ? url.host : undefined;
  const draft: Draft = useMemo(
    () => ({
      name,
      layer,
      text,
      profile_id: profileId,
      library_version_id: libraryId,
      host_revision_ids: hostIds?.split(","),
    }),
    [name, layer, text, profileId, libraryId, hostIds],
  );
  const editor = useRef<EditorHandle>(null);
  const [opened, setOpened] = useState<Location>();
  const { query: check, current } = useDraftCheck(draft);
  const variables = useSymbols(draft).data?.variables ?? [];
  const includes = useLibraryVersion(libraryId).data?.paths ?? [];
  const format = useFormat();
  const latestText = useLatest(text);
  const marks = useMemo(
    () => check.data && { text: check.data.text, markers: markersOf(check.data, name) },
    [check.data, name],
  );

  const goTo = useCallback(
    (at: Location) =>
      at.file === name ? editor.current?.reveal(at.line ?? 1, at.column) : setOpened(at),
    [name],
  );
  const applyFix = useCallback((fix: QuickFix) => editor.current?.applyFix(fix), []);

  function follow({ kind, name: target }: Reference) {
    const variable = variables.find((each) => each.name === `@{${target}}`);
    const at = kind === "include" ? { file: target } : variable?.definitions[0];
    if (at) goTo(at);
  }

  function formatText() {
    format.mutate(
      { body: draft },
      { onSuccess: (result) => latestText.current === text && onChange({ text: result.text }) },
    );
  }

  const hasErrors = check.data?.diagnostics.some(({ severity }) => severity === "error");
  return (
    <Paper withBorder className={classes.workbench}>
      <Group gap="xs" className={`${classes.bar} ${classes.tools}`}>
        <Hint>Library</Hint>
        <LibrarySelect
          aria-label="Library"
          size="xs"
          maw={180}
          disabled={readOnly}
          value={libraryId}
          onChange={(id) => onChange({ libraryId: id })}
        />
        {layer === "container" && <HostSelect />}
        {!readOnly && (
          <GuardedButton
            variant="default"
            size="xs"
            ml="auto"
            missing={[hasErrors && "Fix the errors first."]}
            onClick={formatText}
          >
            Format
          </GuardedButton>
        )}
      </Group>
      <CodeEditor
        ref={editor}
        label="Profile text. Press Escape and then Tab to leave."
        height="100%"
        value={text}
        readOnly={readOnly}
        marks={marks}
        names={{ variables, includes }}
        onChange={(next) => onChange({ text: next })}
        onSave={props.onSave}
        onFormat={formatText}
        onFollow={follow}
      />
      <Tabs
        className={classes.side}
        value={url.panel === "path" ? "path" : "problems"}
        onChange={(panel) => void update({ panel: panel ?? undefined }, { replace: true })}
      >
        <Tabs.List h={45} flex="none">
          <Tabs.Tab value="problems">Problems</Tabs.Tab>
          <Tabs.Tab value="path">Test a path</Tabs.Tab>
        </Tabs.List>
        <Tabs.Panel value="problems" className={classes.sideBody} aria-busy={!current}>
          <ErrorNotice title="Not formatted" error={format.error} />
          <Problems
            query={check}
            name={name}
            current={current}
            onGoTo={goTo}
            onFix={readOnly ? undefined : applyFix}
          />
        </Tabs.Panel>
        <Tabs.Panel value="path" className={classes.sideBody}>
          {url.panel === "path" && (
            <PathPanel
              draft={draft}
              profiles={check.data?.check.profiles.map((profile) => profile.name) ?? []}
              onGoTo={goTo}
            />
          )}
        </Tabs.Panel>
      </Tabs>
      <Group gap="xs" className={`${classes.bar} ${classes.footer}`}>
        {props.children}
      </Group>
      {opened && libraryId && (
        <IncludedFile
          at={opened}
          versionId={libraryId}
          paths={includes}
          onFollow={follow}
          onOpen={setOpened}
        />
      )}
    </Paper>
  );
}

function HostSelect() {
  const [{ host = "" }, update] = useUrlState();
  const hosts = useHostProfiles().data ?? [];
  const options = hosts.map(({ id, profile, number }) => ({
    value: id,
    label: `${profile.name} r${number}`,
  }));
  // A link can name several hosts, or a revision that is no longer the newest.
  if (host && !hosts.some(({ id }) => id === host))
    options.push({ value: host, label: "As linked" });
  return (
    <>
      <Hint>Check against</Hint>
      <NativeSelect
        aria-label="Check against"
        size="xs"
        maw={200}
        data={[{ value: "", label: "The hosts in force" }, ...options]}
        value={host}
        onChange={(event) => void update({ host: event.currentTarget.value }, { replace: true })}
      />
    </>
  );
}
