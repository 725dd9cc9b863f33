import { createTheme, type CSSVariablesResolver } from "@mantine/core";

export const theme = createTheme({
  fontFamily: "'Inter Variable', system-ui, sans-serif",
  fontFamilyMonospace: "'JetBrains Mono Variable', ui-monospace, monospace",
  primaryColor: "brand",
  primaryShade: { light: 7, dark: 6 },
  defaultRadius: 6,
  cursorType: "pointer",
  respectReducedMotion: true,
  headings: {
    fontWeight: "600",
    sizes: {
      h1: { fontSize: "1.375rem", lineHeight: "1.3" },
      h2: { fontSize: "1rem", lineHeight: "1.4" },
      h3: { fontSize: "0.875rem", lineHeight: "1.4" },
    },
  },
  // prettier-ignore
  colors: {
    brand: ["#eef2ff", "#dde4fb", "#b9c7f4", "#92a8ec", "#718de4", "#5877dc", "#4566d6", "#3556c7", "#2a47ab", "#223a8c"],
    dark: ["#dfe3ea", "#bcc2cd", "#9aa2b1", "#6b7383", "#343a46", "#282d37", "#1f232b", "#181b22", "#12151a", "#0c0e12"],
  },
  components: {
    Text: { defaultProps: { size: "sm" } },
    Anchor: { defaultProps: { inherit: true } },
    Button: { styles: { root: { fontWeight: 500 } } },
    Alert: { defaultProps: { p: "sm" } },
    Paper: { defaultProps: { radius: 8 } },
    Tooltip: {
      defaultProps: {
        multiline: true,
        maw: 340,
        withArrow: true,
        events: { hover: true, focus: true, touch: true },
      },
    },
    Modal: {
      defaultProps: { closeButtonProps: { "aria-label": "Close" } },
      styles: { title: { fontWeight: 600 } },
    },
    InputWrapper: { defaultProps: { withAsterisk: false } },
    Table: { defaultProps: { verticalSpacing: 8, horizontalSpacing: "md" } },
  },
});

/** Mantine's own dimmed text is too faint to meet the contrast rule. */
export const cssVariables: CSSVariablesResolver = () => ({
  variables: {},
  light: {
    "--mantine-color-text": "#1b2130",
    "--mantine-color-dimmed": "#5d6677",
    "--mantine-color-placeholder": "#767e8d",
    "--mantine-color-error": "#b42318",
  },
  dark: {
    "--mantine-color-anchor": "#92a8ec",
    "--mantine-color-brand-light": "#252d47",
    "--mantine-color-brand-light-hover": "#2d3758",
    "--mantine-color-brand-light-color": "#a3b6f2",
    "--mantine-color-placeholder": "#8790a0",
    "--mantine-color-error": "#ff9b93",
  },
});
