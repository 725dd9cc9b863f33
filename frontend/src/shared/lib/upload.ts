/** The request options for a multipart upload. Each file goes under its path in its folder. */
export function upload<Fields extends object>(fields: Fields, files: File[]) {
  const form = new FormData();
  for (const [name, value] of Object.entries(fields)) {
    if (value !== undefined) form.append(name, String(value));
  }
  for (const file of files) form.append("files", file, file.webkitRelativePath || file.name);
  return { body: { ...fields, files: [] }, bodySerializer: () => form };
}
