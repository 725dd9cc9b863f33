import { Box, Grid, NavLink, Stack } from "@mantine/core";
import { useParams } from "@tanstack/react-router";
import type { LibraryVersionDetail } from "@/shared/api/schema";
import { count } from "@/shared/lib/format";
import { useUrlState } from "@/shared/lib/url-state";
import { useLibraryVersion } from "@/shared/policy/api";
import { LibraryFile } from "@/shared/policy/library-file";
import { libraryLabel } from "@/shared/policy/references";
import { useAccess } from "@/shared/session/access";
import { Few } from "@/shared/ui/few";
import { SearchFilter } from "@/shared/ui/filters";
import { GuardedLink } from "@/shared/ui/guarded-link";
import { TextLink } from "@/shared/ui/links";
import { Page } from "@/shared/ui/page";
import { Panel } from "@/shared/ui/panel";
import { Empty, Loaded } from "@/shared/ui/states";
import { Mono, Tag } from "@/shared/ui/text";
import { describeOrigin, STARTER_NOTE } from "./origin";

function Files({ version }: { version: LibraryVersionDetail }) {
  const [{ q = "", file }, update] = useUrlState();
  const paths = version.paths.filter((path) => path.toLowerCase().includes(q.toLowerCase()));
  const path = file ?? paths.find((each) => each === "abstractions/base") ?? paths[0];
  return (
    <Grid>
      <Grid.Col span="content">
        <Stack gap="xs" w={260}>
          <SearchFilter label="Search files" />
          <Panel flush>
            <Box
              component="nav"
              aria-label="Files"
              mah="calc(100vh - 180px)"
              style={{ overflowY: "auto" }}
            >
              {paths.length === 0 && <Empty title="No file matches" />}
              <Few items={paths} limit={300} inRows>
                {(each) => (
                  <NavLink
                    key={each}
                    component="button"
                    py={3}
                    active={each === path}
                    aria-current={each === path}
                    label={<Mono>{each}</Mono>}
                    onClick={() => void update({ file: each })}
                  />
                )}
              </Few>
            </Box>
          </Panel>
        </Stack>
      </Grid.Col>
      <Grid.Col span="auto" miw={320}>
        {path && (
          <Panel flush title={path}>
            <LibraryFile versionId={version.id} path={path} height="calc(100vh - 176px)" />
          </Panel>
        )}
      </Grid.Col>
    </Grid>
  );
}

export function LibraryPage() {
  const { id } = useParams({ from: "/libraries/$id" });
  const { lacksOnPlatform } = useAccess();
  return (
    <Loaded query={useLibraryVersion(id)}>
      {(version) => (
        <Page
          title={libraryLabel(version)}
          parent={<TextLink to="/libraries">Libraries</TextLink>}
          badges={version.library.is_starter && <Tag>Built in</Tag>}
          description={
            version.library.is_starter
              ? STARTER_NOTE
              : `${count(version.file_count, "file")}. ${describeOrigin(version)}.`
          }
          actions={
            <GuardedLink
              variant="default"
              missing={[lacksOnPlatform("author")]}
              go={{ to: "/changes/new", search: { library: id } }}
            >
              Move bound profiles to this version
            </GuardedLink>
          }
        >
          <Files version={version} />
        </Page>
      )}
    </Loaded>
  );
}
