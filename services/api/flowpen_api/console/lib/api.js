// Calls the public API. Paths are under /api/v1, unless they start with /api/ or /health.

import { t } from "./i18n.js";

export class ApiError extends Error {
  constructor(status, message, problems = []) {
    super(message);
    this.status = status;
    this.problems = problems;
    this.code = problems[0]?.code;
  }
}

/** Escapes what it is given: path`/flows/${id}`. */
export function path(parts, ...values) {
  return String.raw({ raw: parts }, ...values.map(encodeURIComponent));
}

export function addressOf(route, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== "");
  const base = /^\/(api\/|health)/.test(route) ? route : `/api/v1${route}`;
  return given.length ? `${base}?${new URLSearchParams(given)}` : base;
}

/** The response, if it is a success. A body is sent as JSON, unless it is a form or a blob. */
export async function request(method, route, body, { query, signal, headers } = {}) {
  const isJson = body !== undefined && !(body instanceof FormData || body instanceof Blob);
  const response = await fetch(addressOf(route, query), {
    method,
    signal,
    body: isJson ? JSON.stringify(body) : body,
    headers: { ...(isJson && { "content-type": "application/json" }), ...headers },
  }).catch((error) => {
    if (signal?.aborted) throw error;
    throw new ApiError(0, t("The server does not answer. Check your connection and try again."));
  });
  if (response.ok) return response;
  const answer = await response.json().catch(() => ({}));
  if (response.status === 401) dispatchEvent(new Event("unauthenticated"));
  const message = answer.detail ?? `${response.status} ${response.statusText}`;
  throw new ApiError(response.status, message, answer.problems);
}

async function call(...given) {
  const response = await request(...given);
  return response.status === 204 ? null : response.json();
}

export const api = {
  get: (route, options) => call("GET", route, undefined, options),
  delete: (route, options) => call("DELETE", route, undefined, options),
  post: (route, body, options) => call("POST", route, body, options),
  put: (route, body, options) => call("PUT", route, body, options),
  patch: (route, body, options) => call("PATCH", route, body, options),
  upload(route, file, options) {
    const form = new FormData();
    form.append("file", file);
    return call("POST", route, form, options);
  },
};
