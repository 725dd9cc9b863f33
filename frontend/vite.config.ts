import { fileURLToPath } from "node:url";
import react from "@vitejs/plugin-react";
import { defineConfig } from "vitest/config";

export default defineConfig({
  plugins: [react()],
  resolve: { alias: { "@": fileURLToPath(new URL("src", import.meta.url)) } },
  build: {
    // The content security policy refuses fonts in `data:` addresses.
    assetsInlineLimit: 0,
    // Monaco is one large chunk, fetched only by the pages that show an editor.
    chunkSizeWarningLimit: 4500,
    reportCompressedSize: false,
  },
  server: { proxy: { "/api": "http://127.0.0.1:8080" } },
  test: { environment: "happy-dom", globals: true, testTimeout: 30_000 },
});
