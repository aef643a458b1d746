// Generated from docs/openapi.json by `make openapi`. Do not edit.

export interface paths {
    "/v1/agents": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** List the deployment's agents. The first is the default */
        get: operations["list_agents"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/agui/{agent}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Run an agent for an AG-UI front end
         * @description Starts, answers or joins a turn. With no user message, reads the thread.
         */
        post: operations["run_agui"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/audit": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** List who did what in the tenant, newest first. The session may have been purged */
        get: operations["list_audit"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/backup/items": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** List all that the tenant has, or one user. The first item is the tenant itself */
        get: operations["list_backup_items"];
        put?: never;
        /** Restore schedules, usage, the budget and the audit trail. What exists is left as it is */
        post: operations["restore_items"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/backup/tenants": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * List every tenant that has stored anything
         * @description This reads the whole table, a part for each page, so a tenant may be on several pages.
         */
        get: operations["list_backup_tenants"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/backup/{kind}/{item_id}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Copy a session or a memory as of one moment, even while it runs */
        get: operations["get_backup"];
        /**
         * Restore a session or a memory. It appears whole, and nothing in it runs
         * @description A repeat answers 200. If another version is there, it answers 409 `restore_conflict`.
         */
        put: operations["put_backup"];
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/budget": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Get the tenant's limit, and what it has spent in this period */
        get: operations["get_budget"];
        /**
         * Set the most that the tenant may spend in a UTC day or month
         * @description Past it a new turn is refused with 402 `budget_exhausted`, and a running one fails so.
         */
        put: operations["put_budget"];
        post?: never;
        /** Go back to the deployment's default, or for an operator to the limit that staff set */
        delete: operations["delete_budget"];
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/connections": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** List the definition's connections, each with its state for one user */
        get: operations["list_connections"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/connections/{name}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        /** Store a user's tokens, in place of any that the connection had */
        put: operations["put_connection"];
        post?: never;
        /** Delete a user's tokens. The provider is not told */
        delete: operations["delete_connection"];
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/erase": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Remove, for good, all that a user or the tenant has stored
         * @description It goes on in the background, and stops running turns. Usage stays, without users' names.
         */
        post: operations["erase"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/failures": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** List the turns that failed */
        get: operations["list_failures"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/feedback": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** List the turns that have feedback */
        get: operations["list_feedback"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/mcp/{agent}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Serve an agent to an MCP client
         * @description Stateless Streamable HTTP, with the tools `ask` and `check`. Under JWT auth, `GET /.well-known/oauth-protected-resource` names the issuer, with no token.
         */
        post: operations["serve_mcp"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/me": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Get the caller's tenant, user and role, and the settings that apply to them */
        get: operations["get_me"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/memory": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** List the files in a memory, by path */
        get: operations["list_memory"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/memory/{path}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Download a file of a memory */
        get: operations["get_memory"];
        /** Store the request's body, or an upload, as a file of a memory */
        put: operations["put_memory"];
        post?: never;
        /** Delete a file of a memory */
        delete: operations["delete_memory"];
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/schedules": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** List the tenant's schedules. A caller who is no operator gets only their own follow-ups */
        get: operations["list_schedules"];
        put?: never;
        /** Create a schedule */
        post: operations["create_schedule"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/schedules/{schedule_id}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Get a schedule */
        get: operations["get_schedule"];
        put?: never;
        post?: never;
        /** Delete a schedule. The sessions that it started stay */
        delete: operations["delete_schedule"];
        options?: never;
        head?: never;
        /** Pause or resume a schedule. What falls due while it is paused never runs */
        patch: operations["pause_schedule"];
        trace?: never;
    };
    "/v1/schedules/{schedule_id}/run": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Start a schedule's turn now, even if it is paused. `last_run` says what came of it */
        post: operations["run_schedule"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/secrets": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** List the names of the tenant's secrets */
        get: operations["list_secrets"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/secrets/{name}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        /** Store a secret, which `context.secret` gives from each turn's next invocation on */
        put: operations["put_secret"];
        post?: never;
        /** Delete a secret */
        delete: operations["delete_secret"];
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/sessions": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * List sessions, the most recently active first
         * @description A user whose sessions are private gets only their own.
         */
        get: operations["list_sessions"];
        put?: never;
        /**
         * Create a session, and queue its first turn if there is a prompt
         * @description If the caller has a session with this `key`, the prompt goes to that one, and the status is 200.
         */
        post: operations["create_session"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/sessions/import": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Import a Claude Code session
         * @description Importing again adds only what is new, and answers 200.
         */
        post: operations["import_session"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/sessions/{session_id}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Get a session */
        get: operations["get_session"];
        put?: never;
        post?: never;
        /**
         * Delete a session, stopping its turn if one is running
         * @description It is gone at once. Its data is removed after `deleted_session_days`, or now with `purge`.
         */
        delete: operations["delete_session"];
        options?: never;
        head?: never;
        /** Set or clear a session's title, tag, metadata, client tools, readers and members */
        patch: operations["label_session"];
        trace?: never;
    };
    "/v1/sessions/{session_id}/archive": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Download the workspace as a zip */
        get: operations["get_archive"];
        /**
         * Unpack a zip or a tar into the workspace, whole or not at all
         * @description The archive is the request's body, or an upload. Files that it does not name stay as they are.
         */
        put: operations["put_archive"];
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/sessions/{session_id}/events": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * List the events after an id
         * @description With `wait`, the reply comes as soon as there is one.
         */
        get: operations["list_events"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/sessions/{session_id}/files": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** List the files in a session's workspace, by path */
        get: operations["list_files"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/sessions/{session_id}/files/{path}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Download a file, as an attachment */
        get: operations["get_file"];
        /**
         * Store the request's body, or an upload, as a file
         * @description A turn that is running keeps the file, and sees it from its next invocation on.
         */
        put: operations["put_file"];
        post?: never;
        /** Delete a file */
        delete: operations["delete_file"];
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/sessions/{session_id}/fork": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Copy a session, with its subagents and files: as it is, or before or after a turn */
        post: operations["fork_session"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/sessions/{session_id}/inherited": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** List the history that came with a fork or an import, which no turn of this session made */
        get: operations["list_inherited"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/sessions/{session_id}/messages": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** List a session's messages, with compactions and abandoned branches marked */
        get: operations["list_messages"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/sessions/{session_id}/redact": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Replace a text with `[redacted]` everywhere in a session, all at once and for good
         * @description That includes its text files and its user's memory. A binary file that holds it is named, and left for you to delete. The session may be a deleted one.
         */
        post: operations["redact_session"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/sessions/{session_id}/remembered/{tool}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        post?: never;
        /** Take back a `remember`, so that the tool's next call needs approval again */
        delete: operations["forget_tool"];
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/sessions/{session_id}/restore": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Bring a deleted session back. The turns that it had not finished become `cancelled` */
        post: operations["restore_session"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/sessions/{session_id}/rewind": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** List what a rewind would do to the files, by path. It changes nothing */
        get: operations["preview_rewind"];
        put?: never;
        /**
         * Return the conversation and the files to just before a turn
         * @description That turn and later ones are marked `rewound`. Their cost stays, and so do the files that were uploaded since the last turn began.
         */
        post: operations["rewind_session"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/sessions/{session_id}/spilled": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * Download the files that the transcript names and the workspace lacks, as a zip
         * @description They are the tool output that was too long for a message, and the agent's plans and tasks.
         */
        get: operations["get_spilled"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/sessions/{session_id}/stream": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * Follow a session with `EventSource`
         * @description Each reply is one batch, after which the browser reconnects with `Last-Event-ID`.
         */
        get: operations["stream_events"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/sessions/{session_id}/subagents": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** List the subagents that a session has run */
        get: operations["list_subagents"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/sessions/{session_id}/subagents/{agent_id}/messages": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** List one subagent's messages */
        get: operations["list_subagent_messages"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/sessions/{session_id}/transcript": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * List a transcript's raw entries, for export
         * @description Only the session's user and operators get the system prompt, the memory and the CLI's notes.
         */
        get: operations["list_entries"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/sessions/{session_id}/turns": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** List a session's turns, oldest first */
        get: operations["list_turns"];
        put?: never;
        /**
         * Queue a turn
         * @description `when_busy` says what to do if the session has one unfinished. With `replaces` it is an edit or a regeneration, which needs an idle session unless `when_busy` is `interrupt`.
         */
        post: operations["post_turn"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/sessions/{session_id}/turns/{turn_id}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * Get a turn
         * @description With `wait`, the reply comes as soon as the turn is final or waiting.
         */
        get: operations["get_turn"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/sessions/{session_id}/turns/{turn_id}/approval": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Allow or deny the call that a turn is waiting on
         * @description Sending the same decision again changes nothing.
         */
        post: operations["answer_turn"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/sessions/{session_id}/turns/{turn_id}/cancel": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Cancel a turn. One that is already final stays as it is
         * @description A steering turn that the model has been given is refused with 409 `turn_joined`.
         */
        post: operations["cancel_turn"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/sessions/{session_id}/turns/{turn_id}/changes": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * List what a turn did to the files, by path
         * @description Uploads are not the turn's, even those that came while it ran.
         */
        get: operations["list_changes"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/sessions/{session_id}/turns/{turn_id}/feedback": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        /** Rate a turn that has ended. This replaces only the caller's own earlier feedback */
        put: operations["put_feedback"];
        post?: never;
        /** Remove the caller's own feedback from a turn, if it has any */
        delete: operations["delete_feedback"];
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/sessions/{session_id}/turns/{turn_id}/messages": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** List the messages that a turn added, then its subagents'. It may have been rewound */
        get: operations["list_turn_messages"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/sessions/{session_id}/turns/{turn_id}/prompt": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Get a turn's prompt as it was posted, with its images and documents */
        get: operations["get_prompt"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/sessions/{session_id}/turns/{turn_id}/result": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Give a turn the result of a client tool, by `tool_use_id`, or of a job, by `key`
         * @description Only an operator may send a job's result, and it is kept if the turn does not wait for it yet. Sending the same result again changes nothing.
         */
        post: operations["post_result"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/sessions/{session_id}/turns/{turn_id}/stream": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * Follow one turn on one connection
         * @description Server-sent events, until the turn is final or waiting.
         */
        get: operations["stream_turn"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/sessions/{session_id}/warm": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Ready a worker and load the session, so that its next turn starts sooner
         * @description Call it when the user starts to type. It calls no model and changes nothing. It does nothing if this session, or ten of the tenant's, were warmed in the last minute.
         */
        post: operations["warm_session"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/uploads": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Get a presigned URL for a file, an archive or an import that is too large for a request */
        post: operations["create_upload"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/usage": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Sum the turns of the tenant, or of every tenant, by day, agent, user, version or tenant */
        get: operations["get_usage"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/waiting": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * List the tenant's waiting turns, or with private sessions the user's own
         * @description The one that began to wait last comes first.
         */
        get: operations["list_waiting"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
}
export type webhooks = Record<string, never>;
export interface components {
    schemas: {
        /** AgentView */
        AgentView: {
            /** Name */
            name: string;
        };
        /**
         * Answer
         * @description To allow `AskUserQuestion`, give `answers`: each question's text, and the answer to it.
         *
         *     `input` replaces the call's. `remember` allows the tool for the rest of the session.
         */
        Answer: {
            /**
             * Answers
             * @default null
             */
            answers?: {
                [key: string]: string;
            } | null;
            /**
             * By
             * @default null
             */
            by?: string | null;
            /**
             * Decision
             * @enum {string}
             */
            decision: "allow" | "deny";
            /**
             * Input
             * @default null
             */
            input?: {
                [key: string]: unknown;
            } | null;
            /**
             * Reason
             * @default null
             */
            reason?: string | null;
            /**
             * Remember
             * @default false
             */
            remember?: boolean;
            /** Tool Use Id */
            tool_use_id: string;
        };
        /**
         * Approval
         * @description Who decided what. `input` is what was allowed to run, or denied. A timeout has no `by`.
         */
        Approval: {
            /** At */
            at: string;
            /** By */
            by: string | null;
            /**
             * Decision
             * @enum {string}
             */
            decision: "allow" | "deny";
            /** Input */
            input: {
                [key: string]: unknown;
            };
            /** Reason */
            reason: string | null;
            /** Tool Name */
            tool_name: string;
            /** Tool Use Id */
            tool_use_id: string;
        } & {
            [key: string]: unknown;
        };
        /**
         * AuditItem
         * @description Something that a caller did, or was refused. It holds names and ids, and no content.
         */
        AuditItem: {
            /**
             * Action
             * @enum {string}
             */
            action: "decision" | "cancel" | "rewind" | "share" | "deletion" | "restore" | "redaction" | "erasure" | "backup" | "export" | "budget" | "secret" | "connection" | "schedule" | "refusal";
            /** At */
            at: string;
            /**
             * Correlation Id
             * @description The request's, as the logs have it.
             */
            correlation_id: string;
            /**
             * Digest
             * @description SHA-256 of the input that was allowed.
             */
            digest: string | null;
            /**
             * Outcome
             * @description What came of it. docs/audit.md lists each action's.
             */
            outcome: string;
            /**
             * People
             * @description The users that it was done to, or for.
             * @default []
             */
            people: string[];
            /**
             * Principal
             * @description The signer's ARN, or `token:` and the subject.
             */
            principal: string | null;
            /**
             * Restored
             * @description It came from a backup, so staff wrote it.
             * @default false
             */
            restored: boolean;
            /**
             * Role
             * @enum {string}
             */
            role: "user" | "operator" | "staff";
            /** Session Id */
            session_id: string | null;
            /**
             * Target
             * @description What else it was done to.
             */
            target: string | null;
            /** Tool */
            tool: string | null;
            /** Turn Id */
            turn_id: string | null;
            /**
             * User
             * @description In whose name it was done. Staff can name anyone.
             */
            user: string | null;
        };
        /**
         * Budget
         * @description `spent_usd` includes the turns that are running.
         */
        Budget: {
            /** Limit Usd */
            limit_usd: number | null;
            /**
             * Period
             * @enum {string}
             */
            period: "day" | "month";
            /** Resets At */
            resets_at: string;
            /** Spent Usd */
            spent_usd: number;
        };
        /** Cancel */
        Cancel: {
            /**
             * Tool Use Id
             * @description Cancel only while the turn waits on this call.
             * @default null
             */
            tool_use_id?: string | null;
        };
        /** ChangedFile */
        ChangedFile: {
            /**
             * Change
             * @enum {string}
             */
            change: "added" | "modified" | "deleted";
            /** Path */
            path: string;
            /** Sha256 */
            sha256: string;
            /** Size */
            size: number;
        };
        /**
         * ClientTool
         * @description A tool that the caller runs.
         */
        ClientTool: {
            /** Description */
            description: string;
            /** Input Schema */
            input_schema: {
                [key: string]: unknown;
            };
            /** Name */
            name: string;
        } & {
            [key: string]: unknown;
        };
        /**
         * CompactionData
         * @description Earlier messages were summarised.
         */
        CompactionData: Record<string, never>;
        /** CompactionEvent */
        CompactionEvent: {
            /** Created At */
            created_at: string;
            data: components["schemas"]["CompactionData"];
            /** Id */
            id: number;
            /** Turn Id */
            turn_id: string;
            /**
             * Type
             * @constant
             */
            type: "compaction";
        };
        /** Conflicts */
        Conflicts: {
            /** Conflicts */
            conflicts: string[];
        };
        /**
         * ConnectionView
         * @description `state` is `connected`, `not_connected`, `expired`, `revoked` or `interrupted`.
         */
        ConnectionView: {
            /** Expires At */
            expires_at: string | null;
            /** Name */
            name: string;
            /** State */
            state: string;
            /** Updated At */
            updated_at: string | null;
        };
        /**
         * CopiedDirectory
         * @description With a `base`, it lists only how it differs from the directory of that name.
         */
        CopiedDirectory: {
            /**
             * Base
             * @default null
             */
            base: string | null;
            /** Fields */
            fields: {
                [key: string]: unknown;
            };
            /** Files */
            files: components["schemas"]["CopiedFile"][];
            /** Removed */
            removed: string[];
        };
        /** CopiedFile */
        CopiedFile: {
            /**
             * Kind
             * @enum {string}
             */
            kind: "file" | "link" | "directory";
            /** Mode */
            mode: number;
            /** Modified At */
            modified_at: string;
            /** Path */
            path: string;
            /** Sha256 */
            sha256: string;
            /** Size */
            size: number;
        };
        /** CopiedRecord */
        CopiedRecord: {
            /** Format */
            format: number;
            /** Value */
            value: unknown;
        };
        /** Created */
        Created: {
            /** Session Id */
            session_id: string;
            /** Turn Id */
            turn_id: string | null;
        };
        /** DocumentBlock */
        DocumentBlock: {
            /** Source */
            source: components["schemas"]["PdfSource"] | components["schemas"]["TextSource"];
            /**
             * Title
             * @default null
             */
            title?: string | null;
            /**
             * @description discriminator enum property added by openapi-typescript
             * @enum {string}
             */
            type: "document";
        };
        /**
         * EntryPage
         * @description A page of transcript entries, exactly as the CLI wrote them.
         */
        EntryPage: {
            /** Cursor */
            cursor: string | null;
            /** Items */
            items: {
                [key: string]: unknown;
            }[];
        };
        /** Erasure */
        Erasure: {
            /**
             * Kept Sessions
             * @description The sessions with members that the user posted, rated or uploaded in, and others' forks of those. They stay, so redact or purge each.
             */
            kept_sessions: string[];
            /** Tenant */
            tenant: string;
            /** User */
            user: string | null;
        };
        /** @description Something that happened in a session. Ids count from 1 without gaps. */
        Event: components["schemas"]["TurnEvent"] | components["schemas"]["TextDeltaEvent"] | components["schemas"]["MessageEvent"] | components["schemas"]["ToolCallEvent"] | components["schemas"]["ToolResultEvent"] | components["schemas"]["CompactionEvent"] | components["schemas"]["ResumedEvent"] | components["schemas"]["RedactedEvent"];
        /**
         * Failure
         * @description Why a turn failed, or what it warns of. `code` is for programs, `message` for people.
         */
        Failure: {
            /** Code */
            code: string;
            /** Message */
            message: string;
            /** Status */
            status: number | null;
        } & {
            [key: string]: unknown;
        };
        /**
         * Feedback
         * @description What someone who may direct the session thought of a turn.
         */
        Feedback: {
            /** At */
            at: string;
            /** By */
            by: string | null;
            /** Comment */
            comment: string | null;
            /**
             * Rating
             * @enum {string}
             */
            rating: "up" | "down";
        } & {
            [key: string]: unknown;
        };
        /**
         * FileChange
         * @description A file or a link. `size` is its new size, or for a deleted one the size that it had.
         */
        FileChange: {
            /**
             * Change
             * @enum {string}
             */
            change: "added" | "modified" | "deleted";
            /** Path */
            path: string;
            /**
             * Sha256
             * @description Of the new content, for a download. Empty if deleted.
             * @default
             */
            sha256: string;
            /** Size */
            size: number;
        };
        /** FileView */
        FileView: {
            /** Executable */
            executable: boolean;
            /** Modified At */
            modified_at: string;
            /** Path */
            path: string;
            /** Sha256 */
            sha256: string;
            /** Size */
            size: number;
        };
        /** Identity */
        Identity: {
            /** Deleted Session Days */
            deleted_session_days: number;
            /** Operator */
            operator: boolean;
            /**
             * Session Access
             * @description The rules for this caller.
             * @enum {string}
             */
            session_access: "tenant" | "user";
            /** Staff */
            staff: boolean;
            /** Tenant */
            tenant: string;
            /** User */
            user: string | null;
        };
        /** ImageBlock */
        ImageBlock: {
            source: components["schemas"]["ImageSource"];
            /**
             * @description discriminator enum property added by openapi-typescript
             * @enum {string}
             */
            type: "image";
        };
        /** ImageSource */
        ImageSource: {
            /** Data */
            data: string;
            /**
             * Media Type
             * @enum {string}
             */
            media_type: "image/png" | "image/jpeg" | "image/gif" | "image/webp";
            /**
             * Type
             * @constant
             */
            type: "base64";
        };
        /**
         * Import
         * @description A Claude Code session: its JSONL lines, and each subagent's by its path from the session.
         *
         *     `agent`, `user` and `metadata` count only when the import creates the session.
         */
        Import: {
            /**
             * Agent
             * @default null
             */
            agent?: string | null;
            /** Entries */
            entries: {
                [key: string]: unknown;
            }[];
            /**
             * Metadata
             * @default null
             */
            metadata?: {
                [key: string]: unknown;
            } | null;
            /** Session Id */
            session_id: string;
            /**
             * Subagents
             * @default {}
             */
            subagents?: {
                [key: string]: {
                    [key: string]: unknown;
                }[];
            };
            /**
             * User
             * @default null
             */
            user?: string | null;
        };
        /**
         * ImportByUpload
         * @description Names an upload that holds an `Import` as JSON.
         */
        ImportByUpload: {
            /** Upload Id */
            upload_id: string;
        };
        /**
         * Imported
         * @description `session_id` differs from the request's if the caller's sessions are private.
         */
        Imported: {
            /** Added */
            added: number;
            /** Session Id */
            session_id: string;
        };
        /**
         * InheritedExchange
         * @description A prompt from before the session's first turn, and the events that it would have had.
         */
        InheritedExchange: {
            /** Events */
            events: components["schemas"]["Event"][];
            /**
             * Id
             * @description Stands for a turn's id in the events.
             */
            id: string;
            /**
             * Prompt
             * @description Empty if the history begins with no prompt.
             */
            prompt: {
                [key: string]: unknown;
            }[];
            /**
             * Stopped
             * @description Its turn was cancelled.
             * @default false
             */
            stopped: boolean;
        };
        /**
         * Item
         * @description `kind`: tenant, audit, sessions, memories, schedules, usage, budget, secrets, connections.
         *
         *     A session or a memory has only its `id` here. A secret or a connection has only its name.
         */
        Item: {
            /** Data */
            data: {
                [key: string]: unknown;
            };
            /** Id */
            id: string;
            /** Kind */
            kind: string;
        };
        /** Items */
        Items: {
            /** Items */
            items: components["schemas"]["Item"][];
        };
        /**
         * Labels
         * @description A field that is left out stays as it is; null clears it.
         */
        Labels: {
            /**
             * Members
             * @description The users who may read the session and post to it. "*" is the whole tenant. For operators, and a session with no `user`.
             * @default null
             */
            members?: string[] | null;
            /**
             * Metadata
             * @default null
             */
            metadata?: {
                [key: string]: unknown;
            } | null;
            /**
             * Shared With
             * @description The users who may read the session. "*" is the whole tenant.
             * @default null
             */
            shared_with?: string[] | null;
            /**
             * Tag
             * @default null
             */
            tag?: string | null;
            /**
             * Title
             * @default null
             */
            title?: string | null;
            /**
             * Tools
             * @default null
             */
            tools?: components["schemas"]["NewTool"][] | null;
        };
        /**
         * LastRun
         * @description `at` is the slot's time, or the request's. With an `error`, no turn was started.
         */
        LastRun: {
            /** At */
            at: string;
            error: components["schemas"]["Failure"] | null;
            /** Session Id */
            session_id: string | null;
            /** Turn Id */
            turn_id: string | null;
        } & {
            [key: string]: unknown;
        };
        /**
         * Message
         * @description `content` is Messages API blocks. A `compaction` holds the summary that took over.
         */
        Message: {
            /**
             * Abandoned
             * @description On a branch that the conversation went back from.
             * @default false
             */
            abandoned: boolean;
            /** Content */
            content: {
                [key: string]: unknown;
            }[];
            /** Created At */
            created_at: string | null;
            /**
             * Partial
             * @description A reply that was cut off before its end.
             * @default false
             */
            partial: boolean;
            /**
             * Stopped
             * @description The last message of a turn that was cancelled.
             * @default false
             */
            stopped: boolean;
            /**
             * Turn Id
             * @description In a fork, it may be a turn of the parent.
             */
            turn_id: string | null;
            /**
             * Type
             * @enum {string}
             */
            type: "user" | "assistant" | "compaction";
            /** Uuid */
            uuid: string | null;
        };
        /**
         * MessageData
         * @description A whole message, which completes the `text_delta` events before it.
         */
        MessageData: {
            /**
             * Parent Tool Use Id
             * @description Inside a subagent: the call that started it.
             */
            parent_tool_use_id: string | null;
            /** Text */
            text: string;
        };
        /** MessageEvent */
        MessageEvent: {
            /** Created At */
            created_at: string;
            data: components["schemas"]["MessageData"];
            /** Id */
            id: number;
            /** Turn Id */
            turn_id: string;
            /**
             * Type
             * @constant
             */
            type: "message";
        };
        /** NewBudget */
        NewBudget: {
            /** Limit Usd */
            limit_usd: number;
            /**
             * Period
             * @default month
             * @enum {string}
             */
            period?: "day" | "month";
        };
        /**
         * NewConnection
         * @description `expires_at` is the access token's end: an ISO 8601 time, or epoch seconds.
         */
        NewConnection: {
            /** Access Token */
            access_token: string;
            /**
             * Expires At
             * @default null
             */
            expires_at?: string | number | null;
            /**
             * Refresh Token
             * @default null
             */
            refresh_token?: string | null;
        };
        /** NewErasure */
        NewErasure: {
            /**
             * Tenant
             * @description The caller's own, once more.
             */
            tenant: string;
            /**
             * User
             * @description Leave it out to erase the whole tenant.
             * @default null
             */
            user?: string | null;
        };
        /** NewFeedback */
        NewFeedback: {
            /**
             * Comment
             * @default null
             */
            comment?: string | null;
            /**
             * Rating
             * @enum {string}
             */
            rating: "up" | "down";
        };
        /** NewFork */
        NewFork: {
            /**
             * After Turn
             * @default null
             */
            after_turn?: string | null;
            /**
             * Before Turn
             * @default null
             */
            before_turn?: string | null;
            /**
             * Title
             * @default null
             */
            title?: string | null;
        };
        /** NewRedaction */
        NewRedaction: {
            /** Text */
            text: string;
        };
        /**
         * NewSchedule
         * @description Give `cron`, in five fields, or `at`, for one run. An `at` with no offset is in `timezone`.
         *
         *     Each turn starts a new session, unless `session_id` names one to go on with.
         */
        NewSchedule: {
            /**
             * Agent
             * @default null
             */
            agent?: string | null;
            /**
             * At
             * @default null
             */
            at?: string | null;
            /**
             * Cron
             * @default null
             */
            cron?: string | null;
            /**
             * Metadata
             * @default null
             */
            metadata?: {
                [key: string]: unknown;
            } | null;
            /** Prompt */
            prompt: string | (components["schemas"]["TextBlock"] | components["schemas"]["ImageBlock"] | components["schemas"]["DocumentBlock"])[];
            /**
             * Session Id
             * @default null
             */
            session_id?: string | null;
            /**
             * Timezone
             * @default UTC
             */
            timezone?: string;
            /**
             * User
             * @default null
             */
            user?: string | null;
        };
        /** NewSecret */
        NewSecret: {
            /** Value */
            value: string;
        };
        /**
         * NewSession
         * @description With `key`, only `prompt` counts if the session exists already.
         */
        NewSession: {
            /**
             * Agent
             * @default null
             */
            agent?: string | null;
            /**
             * Key
             * @description Your own name for the session, such as a thread's id.
             * @default null
             */
            key?: string | null;
            /**
             * Members
             * @description The users who may read the session and post to it. "*" is the whole tenant. For operators, and a session with no `user`.
             * @default null
             */
            members?: string[] | null;
            /**
             * Metadata
             * @default null
             */
            metadata?: {
                [key: string]: unknown;
            } | null;
            /**
             * Prompt
             * @default null
             */
            prompt?: (string | (components["schemas"]["TextBlock"] | components["schemas"]["ImageBlock"] | components["schemas"]["DocumentBlock"])[]) | null;
            /**
             * Tools
             * @default null
             */
            tools?: components["schemas"]["NewTool"][] | null;
            /**
             * User
             * @default null
             */
            user?: string | null;
            /**
             * Version
             * @description Only an operator may name one.
             * @default null
             */
            version?: string | null;
        };
        /**
         * NewTool
         * @description A tool that the caller runs. The model sees it as `mcp__client__<name>`.
         */
        NewTool: {
            /**
             * Description
             * @default
             */
            description?: string;
            /**
             * Input Schema
             * @default {
             *       "type": "object"
             *     }
             */
            input_schema?: {
                [key: string]: unknown;
            };
            /** Name */
            name: string;
        };
        /** NewTurn */
        NewTurn: {
            /**
             * Last Turn
             * @description The newest turn that the caller has seen, or "" for none. A request that would cancel or undo a newer one gets 409 `session_changed`, and does nothing.
             * @default null
             */
            last_turn?: string | null;
            /**
             * Metadata
             * @description Your own. The turn's notifications carry it.
             * @default null
             */
            metadata?: {
                [key: string]: unknown;
            } | null;
            /** Prompt */
            prompt: string | (components["schemas"]["TextBlock"] | components["schemas"]["ImageBlock"] | components["schemas"]["DocumentBlock"])[];
            /**
             * Replaces
             * @description Rewind to before this turn and post the new one: both or neither.
             * @default null
             */
            replaces?: string | null;
            /**
             * When Busy
             * @default queue
             * @enum {string}
             */
            when_busy?: "queue" | "reject" | "interrupt" | "steer";
        };
        /** NewUpload */
        NewUpload: {
            /** Size */
            size: number;
        };
        /**
         * Pack
         * @description An object that holds files' contents, each at an offset, by digest.
         *
         *     In a backup, fetch it from `url` with no credentials. In a restore, `upload_id` names it.
         */
        Pack: {
            /** Offsets */
            offsets: {
                [key: string]: number;
            };
            /** Size */
            size: number;
            /**
             * Upload Id
             * @default null
             */
            upload_id: string | null;
            /**
             * Url
             * @default null
             */
            url: string | null;
        };
        /** Page[AgentView] */
        Page_AgentView_: {
            /** Cursor */
            cursor: string | null;
            /** Items */
            items: components["schemas"]["AgentView"][];
        };
        /** Page[AuditItem] */
        Page_AuditItem_: {
            /** Cursor */
            cursor: string | null;
            /** Items */
            items: components["schemas"]["AuditItem"][];
        };
        /** Page[ConnectionView] */
        Page_ConnectionView_: {
            /** Cursor */
            cursor: string | null;
            /** Items */
            items: components["schemas"]["ConnectionView"][];
        };
        /** Page[Event] */
        Page_Event_: {
            /** Cursor */
            cursor: string | null;
            /** Items */
            items: components["schemas"]["Event"][];
        };
        /** Page[FileChange] */
        Page_FileChange_: {
            /** Cursor */
            cursor: string | null;
            /** Items */
            items: components["schemas"]["FileChange"][];
        };
        /** Page[FileView] */
        Page_FileView_: {
            /** Cursor */
            cursor: string | null;
            /** Items */
            items: components["schemas"]["FileView"][];
        };
        /** Page[InheritedExchange] */
        Page_InheritedExchange_: {
            /** Cursor */
            cursor: string | null;
            /** Items */
            items: components["schemas"]["InheritedExchange"][];
        };
        /** Page[Item] */
        Page_Item_: {
            /** Cursor */
            cursor: string | null;
            /** Items */
            items: components["schemas"]["Item"][];
        };
        /** Page[Message] */
        Page_Message_: {
            /** Cursor */
            cursor: string | null;
            /** Items */
            items: components["schemas"]["Message"][];
        };
        /** Page[ScheduleView] */
        Page_ScheduleView_: {
            /** Cursor */
            cursor: string | null;
            /** Items */
            items: components["schemas"]["ScheduleView"][];
        };
        /** Page[Secret] */
        Page_Secret_: {
            /** Cursor */
            cursor: string | null;
            /** Items */
            items: components["schemas"]["Secret"][];
        };
        /** Page[SessionView] */
        Page_SessionView_: {
            /** Cursor */
            cursor: string | null;
            /** Items */
            items: components["schemas"]["SessionView"][];
        };
        /** Page[Subagent] */
        Page_Subagent_: {
            /** Cursor */
            cursor: string | null;
            /** Items */
            items: components["schemas"]["Subagent"][];
        };
        /** Page[Tenant] */
        Page_Tenant_: {
            /** Cursor */
            cursor: string | null;
            /** Items */
            items: components["schemas"]["Tenant"][];
        };
        /** Page[TurnMessage] */
        Page_TurnMessage_: {
            /** Cursor */
            cursor: string | null;
            /** Items */
            items: components["schemas"]["TurnMessage"][];
        };
        /** Page[TurnSummary] */
        Page_TurnSummary_: {
            /** Cursor */
            cursor: string | null;
            /** Items */
            items: components["schemas"]["TurnSummary"][];
        };
        /** Page[TurnView] */
        Page_TurnView_: {
            /** Cursor */
            cursor: string | null;
            /** Items */
            items: components["schemas"]["TurnView"][];
        };
        /** Page[WaitingTurn] */
        Page_WaitingTurn_: {
            /** Cursor */
            cursor: string | null;
            /** Items */
            items: components["schemas"]["WaitingTurn"][];
        };
        /** Pause */
        Pause: {
            /** Paused */
            paused: boolean;
        };
        /** PdfSource */
        PdfSource: {
            /** Data */
            data: string;
            /**
             * Media Type
             * @constant
             */
            media_type: "application/pdf";
            /**
             * @description discriminator enum property added by openapi-typescript
             * @enum {string}
             */
            type: "base64";
        };
        /**
         * Pending
         * @description The tool call that a turn is waiting on. It is denied, or times out, at `expires_at`.
         */
        Pending: {
            /**
             * Approvers
             * @default anyone
             * @enum {string}
             */
            approvers: "anyone" | "operator";
            /** Check At */
            check_at: string | null;
            /** Check Every */
            check_every: number | null;
            /** Expires At */
            expires_at: string;
            /** Input */
            input: {
                [key: string]: unknown;
            };
            /** Key */
            key: string | null;
            /**
             * Kind
             * @default approval
             * @enum {string}
             */
            kind: "approval" | "question" | "client_tool" | "job";
            /** Setup */
            setup: string | null;
            /** Tool Name */
            tool_name: string;
            /** Tool Use Id */
            tool_use_id: string;
        } & {
            [key: string]: unknown;
        };
        /** PostedPrompt */
        PostedPrompt: {
            /** Prompt */
            prompt: string | {
                [key: string]: unknown;
            }[];
        };
        /** Problem */
        Problem: {
            /** Code */
            code: string;
            /** Detail */
            detail: string;
            /** Status */
            status: number;
            /** Title */
            title: string;
        };
        /**
         * RedactedData
         * @description A text was taken out of the session, so read all of it again. `turn_id` is empty.
         */
        RedactedData: Record<string, never>;
        /** RedactedEvent */
        RedactedEvent: {
            /** Created At */
            created_at: string;
            data: components["schemas"]["RedactedData"];
            /** Id */
            id: number;
            /** Turn Id */
            turn_id: string;
            /**
             * Type
             * @constant
             */
            type: "redacted";
        };
        /** Redaction */
        Redaction: {
            /**
             * Files
             * @description The binary files that hold it. They are unchanged.
             */
            files: string[];
            /**
             * Forks
             * @description Those of `related` that were forked from this one.
             */
            forks: string[];
            /**
             * Related
             * @description The sessions that share a past with this one through forks, deleted ones too. They are unchanged, so redact each.
             */
            related: string[];
            /**
             * Replaced
             * @description How many stored places held the text.
             */
            replaced: number;
        };
        /** Restored */
        Restored: {
            /**
             * Created
             * @description False if it was there already.
             */
            created: boolean;
            /**
             * Unfinished Turns
             * @description These were restored as cancelled.
             */
            unfinished_turns: string[];
        };
        /**
         * ResumedData
         * @description A reply was cut off. Drop any text that no `message` has completed.
         */
        ResumedData: Record<string, never>;
        /** ResumedEvent */
        ResumedEvent: {
            /** Created At */
            created_at: string;
            data: components["schemas"]["ResumedData"];
            /** Id */
            id: number;
            /** Turn Id */
            turn_id: string;
            /**
             * Type
             * @constant
             */
            type: "resumed";
        };
        /** Rewind */
        Rewind: {
            /**
             * Last Turn
             * @description The newest turn that the caller has seen, or "" for none. A request that would cancel or undo a newer one gets 409 `session_changed`, and does nothing.
             * @default null
             */
            last_turn?: string | null;
            /** Turn Id */
            turn_id: string;
        };
        /**
         * ScheduleView
         * @description `next_at` is null while it is paused or its session is deleted, and after its `at`.
         *
         *     A follow-up has `arranged_by_turn`, the turn whose tool asked for it.
         */
        ScheduleView: {
            /** Agent */
            agent: string;
            /** Arranged By Turn */
            arranged_by_turn: string | null;
            /** At */
            at: string | null;
            /** Cron */
            cron: string | null;
            last_run: components["schemas"]["LastRun"] | null;
            /** Metadata */
            metadata: {
                [key: string]: unknown;
            };
            /** Next At */
            next_at: string | null;
            /** Paused */
            paused: boolean;
            /** Prompt */
            prompt: string | {
                [key: string]: unknown;
            }[];
            /** Schedule Id */
            schedule_id: string;
            /** Session Id */
            session_id: string | null;
            /** Timezone */
            timezone: string;
            /** User */
            user: string | null;
        };
        /**
         * Secret
         * @description A value is never read back.
         */
        Secret: {
            /** Name */
            name: string;
        };
        /** SessionBackup */
        SessionBackup: {
            /** Active At */
            active_at: number;
            /** Directories */
            directories: {
                [key: string]: components["schemas"]["CopiedDirectory"];
            };
            /** Events */
            events: components["schemas"]["Event"][];
            /**
             * Format
             * @default 1
             * @constant
             */
            format: 1;
            /** Groups */
            groups: {
                [key: string]: number;
            };
            /** Mtime */
            mtime: number;
            /** Packs */
            packs: components["schemas"]["Pack"][];
            /** Records */
            records: {
                [key: string]: components["schemas"]["CopiedRecord"];
            };
            /** Session Id */
            session_id: string;
            /** Subagents */
            subagents: {
                [key: string]: {
                    [key: string]: unknown;
                }[];
            };
            /** Transcript */
            transcript: {
                [key: string]: unknown;
            }[];
            /**
             * Version
             * @description Stays the same for as long as the session does.
             */
            version: string;
        };
        /** SessionDetail */
        SessionDetail: {
            /** Agent */
            agent: string;
            /** Cost Usd */
            cost_usd: number;
            /** Deleted At */
            deleted_at: string | null;
            /** Expires At */
            expires_at: string | null;
            /** First Prompt */
            first_prompt: string | null;
            /** Forked From */
            forked_from: string | null;
            /** Key */
            key: string | null;
            /** Last Event Id */
            last_event_id: number;
            /**
             * Members
             * @description Null unless it has been given members.
             */
            members: string[] | null;
            /** Metadata */
            metadata: {
                [key: string]: unknown;
            };
            /**
             * Read Only
             * @description The caller is one of its readers, and no more.
             */
            read_only: boolean;
            /**
             * Remembered
             * @description The tools that are always allowed.
             */
            remembered: string[];
            /** Session Id */
            session_id: string;
            /** Shared With */
            shared_with: string[];
            /** Tag */
            tag: string | null;
            /**
             * Thread Id
             * @description The AG-UI thread that created it.
             */
            thread_id: string | null;
            /** Title */
            title: string | null;
            /** Tools */
            tools: components["schemas"]["ClientTool"][];
            /** Turns */
            turns: number;
            /** Unfinished Turns */
            unfinished_turns: string[];
            /** Updated At */
            updated_at: string;
            /** User */
            user: string | null;
            /**
             * Version
             * @description Set if an operator named it. Each turn has its own.
             */
            version: string | null;
        };
        /** SessionView */
        SessionView: {
            /** Agent */
            agent: string;
            /** Deleted At */
            deleted_at: string | null;
            /** Expires At */
            expires_at: string | null;
            /** First Prompt */
            first_prompt: string | null;
            /** Forked From */
            forked_from: string | null;
            /** Key */
            key: string | null;
            /**
             * Members
             * @description Null unless it has been given members.
             */
            members: string[] | null;
            /** Metadata */
            metadata: {
                [key: string]: unknown;
            };
            /**
             * Read Only
             * @description The caller is one of its readers, and no more.
             */
            read_only: boolean;
            /** Session Id */
            session_id: string;
            /** Shared With */
            shared_with: string[];
            /** Tag */
            tag: string | null;
            /**
             * Thread Id
             * @description The AG-UI thread that created it.
             */
            thread_id: string | null;
            /** Title */
            title: string | null;
            /** Updated At */
            updated_at: string;
            /** User */
            user: string | null;
            /**
             * Version
             * @description Set if an operator named it. Each turn has its own.
             */
            version: string | null;
        };
        /** Spend */
        Spend: {
            /**
             * Cache Share
             * @description The share of input tokens that came from the cache.
             */
            cache_share: number;
            /** Cost Usd */
            cost_usd: number;
            /** Down */
            down: number;
            /** Failed */
            failed: number;
            /**
             * Seconds
             * @description How long the turns that have ended were running.
             */
            seconds: number;
            /** Turns */
            turns: number;
            /** Up */
            up: number;
            usage: components["schemas"]["Usage"];
        };
        /**
         * Status
         * @enum {string}
         */
        Status: "queued" | "running" | "waiting" | "completed" | "failed" | "cancelled";
        /** Subagent */
        Subagent: {
            /** Agent Id */
            agent_id: string;
            /** Subpath */
            subpath: string;
        };
        /** Tenant */
        Tenant: {
            /**
             * Namespace
             * @description The tenant's name, as it is written in keys.
             */
            namespace: string;
        };
        /** TextBlock */
        TextBlock: {
            /** Text */
            text: string;
            /**
             * @description discriminator enum property added by openapi-typescript
             * @enum {string}
             */
            type: "text";
        };
        /**
         * TextDeltaData
         * @description The next piece of a message. If `text` is empty, the event holds one whole thought.
         */
        TextDeltaData: {
            /**
             * Note
             * @description The model's note on its progress.
             * @default
             */
            note?: string;
            /**
             * Reasoning
             * @description The model's summarised thinking.
             * @default
             */
            reasoning?: string;
            /** Text */
            text: string;
        };
        /** TextDeltaEvent */
        TextDeltaEvent: {
            /** Created At */
            created_at: string;
            data: components["schemas"]["TextDeltaData"];
            /** Id */
            id: number;
            /** Turn Id */
            turn_id: string;
            /**
             * Type
             * @constant
             */
            type: "text_delta";
        };
        /** TextSource */
        TextSource: {
            /** Data */
            data: string;
            /**
             * Media Type
             * @constant
             */
            media_type: "text/plain";
            /**
             * @description discriminator enum property added by openapi-typescript
             * @enum {string}
             */
            type: "text";
        };
        /** ToolCallData */
        ToolCallData: {
            /** Input */
            input: {
                [key: string]: unknown;
            };
            /** Name */
            name: string;
            /**
             * Parent Tool Use Id
             * @description Inside a subagent: the call that started it.
             */
            parent_tool_use_id: string | null;
            /** Tool Use Id */
            tool_use_id: string;
        };
        /** ToolCallEvent */
        ToolCallEvent: {
            /** Created At */
            created_at: string;
            data: components["schemas"]["ToolCallData"];
            /** Id */
            id: number;
            /** Turn Id */
            turn_id: string;
            /**
             * Type
             * @constant
             */
            type: "tool_call";
        };
        /**
         * ToolResult
         * @description The result of a client tool, named by `tool_use_id`, or of a job, named by its `key`.
         */
        ToolResult: {
            /** Content */
            content: string | (components["schemas"]["TextBlock"] | components["schemas"]["ImageBlock"])[];
            /**
             * Is Error
             * @default false
             */
            is_error?: boolean;
            /**
             * Key
             * @default null
             */
            key?: string | null;
            /**
             * Tool Use Id
             * @default null
             */
            tool_use_id?: string | null;
        };
        /** ToolResultData */
        ToolResultData: {
            /**
             * Cost Usd
             * @description The turn's cost so far.
             * @default 0
             */
            cost_usd?: number;
            /**
             * Denied
             * @description A person or the gate refused the call.
             * @default false
             */
            denied?: boolean;
            /**
             * Ended At
             * @default null
             */
            ended_at?: string | null;
            /**
             * Files
             * @description Up to 20 of the files that the call changed.
             * @default []
             */
            files?: components["schemas"]["ChangedFile"][];
            /** Is Error */
            is_error: boolean;
            /**
             * More Files
             * @description How many more it changed.
             * @default 0
             */
            more_files?: number;
            /**
             * Parent Tool Use Id
             * @description Inside a subagent: the call that started it.
             */
            parent_tool_use_id: string | null;
            /**
             * Started At
             * @description Null for a call that never ran.
             * @default null
             */
            started_at?: string | null;
            /**
             * Text
             * @description The first 8,000 characters.
             */
            text: string;
            /** Tool Use Id */
            tool_use_id: string;
            /** Truncated */
            truncated: boolean;
        };
        /** ToolResultEvent */
        ToolResultEvent: {
            /** Created At */
            created_at: string;
            data: components["schemas"]["ToolResultData"];
            /** Id */
            id: number;
            /** Turn Id */
            turn_id: string;
            /**
             * Type
             * @constant
             */
            type: "tool_result";
        };
        /**
         * TurnData
         * @description The turn was accepted, changed its status or what it waits for, was delayed or rewound.
         */
        TurnData: {
            /** Cost Usd */
            cost_usd: number;
            /**
             * Delay Reason
             * @default null
             */
            delay_reason?: string | null;
            /**
             * Delayed Until
             * @default null
             */
            delayed_until?: string | null;
            error: components["schemas"]["Failure"] | null;
            /**
             * Joined
             * @default null
             */
            joined?: string | null;
            pending: components["schemas"]["Pending"] | null;
            /**
             * Posted By
             * @description Likewise, if the session has members.
             * @default null
             */
            posted_by?: string | null;
            /**
             * Prompt
             * @description In a turn's first event.
             * @default null
             */
            prompt?: string | null;
            /**
             * Rewound
             * @default false
             */
            rewound?: boolean;
            status: components["schemas"]["Status"];
            /**
             * Warnings
             * @default []
             */
            warnings?: components["schemas"]["Failure"][];
        };
        /** TurnEvent */
        TurnEvent: {
            /** Created At */
            created_at: string;
            data: components["schemas"]["TurnData"];
            /** Id */
            id: number;
            /** Turn Id */
            turn_id: string;
            /**
             * Type
             * @constant
             */
            type: "turn";
        };
        /**
         * TurnMessage
         * @description `agent_id` names the subagent whose message it is, and is null for the main agent's.
         */
        TurnMessage: {
            /**
             * Abandoned
             * @description On a branch that the conversation went back from.
             * @default false
             */
            abandoned: boolean;
            /** Agent Id */
            agent_id: string | null;
            /** Content */
            content: {
                [key: string]: unknown;
            }[];
            /** Created At */
            created_at: string | null;
            /**
             * Partial
             * @description A reply that was cut off before its end.
             * @default false
             */
            partial: boolean;
            /**
             * Stopped
             * @description The last message of a turn that was cancelled.
             * @default false
             */
            stopped: boolean;
            /**
             * Turn Id
             * @description In a fork, it may be a turn of the parent.
             */
            turn_id: string | null;
            /**
             * Type
             * @enum {string}
             */
            type: "user" | "assistant" | "compaction";
            /** Uuid */
            uuid: string | null;
        };
        /** TurnSummary */
        TurnSummary: {
            /** Agent */
            agent: string;
            /** Cost Usd */
            cost_usd: number;
            /** Created At */
            created_at: string;
            error: components["schemas"]["Failure"] | null;
            feedback: components["schemas"]["Feedback"] | null;
            /**
             * Prompt
             * @description Its first 500 characters.
             */
            prompt: string;
            /** Ratings */
            ratings: components["schemas"]["Feedback"][];
            /** Session Id */
            session_id: string;
            status: components["schemas"]["Status"];
            /** Tenant */
            tenant: string;
            /** Turn Id */
            turn_id: string;
            /** User */
            user: string | null;
            /** Version */
            version: string | null;
        };
        /**
         * TurnView
         * @description A prompt and what came of it. Its events follow the event numbered `events_after`.
         */
        TurnView: {
            /**
             * Active Seconds
             * @default 0
             */
            active_seconds: number;
            /**
             * Approvals
             * @default []
             */
            approvals: components["schemas"]["Approval"][];
            /**
             * Cancel Requested
             * @default false
             */
            cancel_requested: boolean;
            /**
             * Cost Usd
             * @default 0
             */
            cost_usd: number;
            /** Created At */
            created_at: string;
            /** Delay Reason */
            delay_reason: string | null;
            /** Delayed Until */
            delayed_until: string | null;
            error: components["schemas"]["Failure"] | null;
            /** Events After */
            events_after: number;
            /**
             * Failed Attempts
             * @default 0
             */
            failed_attempts: number;
            /** @description The rating of the session's user, or with none, the first of `ratings`. */
            feedback: components["schemas"]["Feedback"] | null;
            /** Finished At */
            finished_at: string | null;
            /**
             * Invocations
             * @default 0
             */
            invocations: number;
            /** Joined */
            joined: string | null;
            /** Last Event Id */
            last_event_id: number | null;
            /**
             * Metadata
             * @default {}
             */
            metadata: {
                [key: string]: unknown;
            };
            /** Model */
            model: string | null;
            pending: components["schemas"]["Pending"] | null;
            /** Posted By */
            posted_by: string | null;
            /** Prompt */
            prompt: string | null;
            /**
             * Ratings
             * @description One for each person who rated it. Only an operator gets the others'.
             * @default []
             */
            ratings: components["schemas"]["Feedback"][];
            /** Result */
            result: string | null;
            /**
             * Rewound
             * @default false
             */
            rewound: boolean;
            /** Schedule Id */
            schedule_id: string | null;
            /** Started At */
            started_at: string | null;
            status: components["schemas"]["Status"];
            /** Structured Output */
            structured_output: unknown;
            /** Turn Id */
            turn_id: string;
            /**
             * @default {
             *       "cache_creation_input_tokens": 0,
             *       "cache_read_input_tokens": 0,
             *       "input_tokens": 0,
             *       "output_tokens": 0
             *     }
             */
            usage: components["schemas"]["Usage"];
            /** Version */
            version: string | null;
            /**
             * Warnings
             * @default []
             */
            warnings: components["schemas"]["Failure"][];
        };
        /**
         * Unpacked
         * @description How many files and links an archive held, and their size in bytes.
         */
        Unpacked: {
            /** Files */
            files: number;
            /** Size */
            size: number;
        };
        /**
         * Upload
         * @description PUT exactly `size` bytes to `url`, with no credentials, then pass `upload_id` on.
         */
        Upload: {
            /** Expires At */
            expires_at: string;
            /** Upload Id */
            upload_id: string;
            /** Url */
            url: string;
        };
        /**
         * Usage
         * @description Tokens, subagents included.
         */
        Usage: {
            /**
             * Cache Creation Input Tokens
             * @default 0
             */
            cache_creation_input_tokens: number;
            /**
             * Cache Read Input Tokens
             * @default 0
             */
            cache_read_input_tokens: number;
            /**
             * Input Tokens
             * @default 0
             */
            input_tokens: number;
            /**
             * Output Tokens
             * @default 0
             */
            output_tokens: number;
        } & {
            [key: string]: unknown;
        };
        /**
         * UsageReport
         * @description `total` is of every page.
         */
        UsageReport: {
            /** Cursor */
            cursor: string | null;
            /** Items */
            items: components["schemas"]["UsageRow"][];
            total: components["schemas"]["Spend"];
        };
        /**
         * UsageRow
         * @description Only the name that the report is grouped by is set. A `version` comes with its `agent`.
         */
        UsageRow: {
            /** Agent */
            agent: string | null;
            /**
             * Cache Share
             * @description The share of input tokens that came from the cache.
             */
            cache_share: number;
            /** Cost Usd */
            cost_usd: number;
            /** Day */
            day: string | null;
            /** Down */
            down: number;
            /** Failed */
            failed: number;
            /**
             * Seconds
             * @description How long the turns that have ended were running.
             */
            seconds: number;
            /** Tenant */
            tenant: string | null;
            /** Turns */
            turns: number;
            /** Up */
            up: number;
            usage: components["schemas"]["Usage"];
            /** User */
            user: string | null;
            /** Version */
            version: string | null;
        };
        /** WaitingTurn */
        WaitingTurn: {
            /**
             * Active Seconds
             * @default 0
             */
            active_seconds: number;
            /**
             * Approvals
             * @default []
             */
            approvals: components["schemas"]["Approval"][];
            /**
             * Cancel Requested
             * @default false
             */
            cancel_requested: boolean;
            /**
             * Cost Usd
             * @default 0
             */
            cost_usd: number;
            /** Created At */
            created_at: string;
            /** Delay Reason */
            delay_reason: string | null;
            /** Delayed Until */
            delayed_until: string | null;
            error: components["schemas"]["Failure"] | null;
            /** Events After */
            events_after: number;
            /**
             * Failed Attempts
             * @default 0
             */
            failed_attempts: number;
            /** @description The rating of the session's user, or with none, the first of `ratings`. */
            feedback: components["schemas"]["Feedback"] | null;
            /** Finished At */
            finished_at: string | null;
            /**
             * Invocations
             * @default 0
             */
            invocations: number;
            /** Joined */
            joined: string | null;
            /** Last Event Id */
            last_event_id: number | null;
            /**
             * Metadata
             * @default {}
             */
            metadata: {
                [key: string]: unknown;
            };
            /** Model */
            model: string | null;
            pending: components["schemas"]["Pending"] | null;
            /** Posted By */
            posted_by: string | null;
            /** Prompt */
            prompt: string | null;
            /**
             * Ratings
             * @description One for each person who rated it. Only an operator gets the others'.
             * @default []
             */
            ratings: components["schemas"]["Feedback"][];
            /** Result */
            result: string | null;
            /**
             * Rewound
             * @default false
             */
            rewound: boolean;
            /** Schedule Id */
            schedule_id: string | null;
            /** Session Id */
            session_id: string;
            /** Started At */
            started_at: string | null;
            status: components["schemas"]["Status"];
            /** Structured Output */
            structured_output: unknown;
            /** Turn Id */
            turn_id: string;
            /**
             * @default {
             *       "cache_creation_input_tokens": 0,
             *       "cache_read_input_tokens": 0,
             *       "input_tokens": 0,
             *       "output_tokens": 0
             *     }
             */
            usage: components["schemas"]["Usage"];
            /** Version */
            version: string | null;
            /**
             * Warnings
             * @default []
             */
            warnings: components["schemas"]["Failure"][];
        };
    };
    responses: never;
    parameters: never;
    requestBodies: never;
    headers: never;
    pathItems: never;
}
export type $defs = Record<string, never>;
export interface operations {
    list_agents: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Page_AgentView_"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    run_agui: {
        parameters: {
            query?: {
                user?: string;
            };
            header?: never;
            path: {
                agent: string;
            };
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": {
                    context?: Record<string, never>[];
                    messages: Record<string, never>[];
                    resume?: Record<string, never>[];
                    runId: string;
                    threadId: string;
                    tools?: Record<string, never>[];
                };
            };
        };
        responses: {
            /** @description OK */
            200: {
                headers: {
                    /** @description The thread's session. */
                    "X-Session-Id"?: string;
                    [name: string]: unknown;
                };
                content: {
                    "text/event-stream": unknown;
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    list_audit: {
        parameters: {
            query?: {
                /** @description Only those. */
                session_id?: string | null;
                /** @description Only those. */
                user?: string | null;
                /** @description The first UTC day. */
                from?: string | null;
                /** @description The last UTC day. */
                to?: string | null;
                /** @description The most items in one page. */
                limit?: number;
                /** @description From the page before. */
                cursor?: string | null;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Page_AuditItem_"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    list_backup_items: {
        parameters: {
            query?: {
                /** @description Only this user's. */
                user?: string | null;
                /** @description Another tenant, from `/backup/tenants`. For staff. */
                namespace?: string | null;
                /** @description The most items in one page. */
                limit?: number;
                /** @description From the page before. */
                cursor?: string | null;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Page_Item_"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    restore_items: {
        parameters: {
            query?: {
                /** @description Another tenant, from `/backup/tenants`. For staff. */
                namespace?: string | null;
                /** @description Otherwise schedules are restored paused. */
                resume_schedules?: boolean;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: {
            content: {
                "application/json": components["schemas"]["Items"];
            };
        };
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Conflicts"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    list_backup_tenants: {
        parameters: {
            query?: {
                /** @description From the page before. */
                cursor?: string | null;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Page_Tenant_"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    get_backup: {
        parameters: {
            query?: {
                /** @description Another tenant, from `/backup/tenants`. For staff. */
                namespace?: string | null;
                /** @description Answer 204 if it still has this version. */
                unless_version?: string | null;
                /** @description Only the conversation and the files, as that turn found them. */
                before_turn?: string | null;
            };
            header?: never;
            path: {
                kind: "sessions" | "memories";
                item_id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["SessionBackup"];
                };
            };
            /** @description No Content */
            204: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            /** @description The reply is too large for Lambda. Fetch it from `Location`, with no credentials. */
            303: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    put_backup: {
        parameters: {
            query?: {
                /** @description Another tenant, from `/backup/tenants`. For staff. */
                namespace?: string | null;
            };
            header?: never;
            path: {
                kind: "sessions" | "memories";
                item_id: string;
            };
            cookie?: never;
        };
        requestBody?: {
            content: {
                "application/json": components["schemas"]["SessionBackup"] | components["schemas"]["ImportByUpload"];
            };
        };
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Restored"];
                };
            };
            /** @description Created */
            201: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Restored"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    get_budget: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Budget"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    put_budget: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: {
            content: {
                "application/json": components["schemas"]["NewBudget"];
            };
        };
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Budget"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    delete_budget: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description No Content */
            204: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    list_connections: {
        parameters: {
            query?: {
                /** @description For operators only. */
                user?: string | null;
                /** @description The most items in one page. */
                limit?: number;
                /** @description From the page before. */
                cursor?: string | null;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Page_ConnectionView_"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    put_connection: {
        parameters: {
            query?: {
                /** @description For operators only. */
                user?: string | null;
            };
            header?: never;
            path: {
                name: string;
            };
            cookie?: never;
        };
        requestBody?: {
            content: {
                "application/json": components["schemas"]["NewConnection"];
            };
        };
        responses: {
            /** @description No Content */
            204: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    delete_connection: {
        parameters: {
            query?: {
                /** @description For operators only. */
                user?: string | null;
            };
            header?: never;
            path: {
                name: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description No Content */
            204: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    erase: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: {
            content: {
                "application/json": components["schemas"]["NewErasure"];
            };
        };
        responses: {
            /** @description Accepted */
            202: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Erasure"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    list_failures: {
        parameters: {
            query?: {
                /** @description Only those. */
                agent?: string | null;
                /** @description Only those. */
                version?: string | null;
                /** @description Only turns that ended since this UTC day. */
                from?: string | null;
                /** @description The last such day, included. */
                to?: string | null;
                /** @description For IAM callers and staff. */
                tenants?: "all" | null;
                /** @description The most items in one page. */
                limit?: number;
                /** @description From the page before. */
                cursor?: string | null;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Page_TurnSummary_"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    list_feedback: {
        parameters: {
            query?: {
                rating?: ("up" | "down") | null;
                /** @description Only those. */
                agent?: string | null;
                /** @description Only those. */
                version?: string | null;
                /** @description Only turns that ended since this UTC day. */
                from?: string | null;
                /** @description The last such day, included. */
                to?: string | null;
                /** @description For IAM callers and staff. */
                tenants?: "all" | null;
                /** @description The most items in one page. */
                limit?: number;
                /** @description From the page before. */
                cursor?: string | null;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Page_TurnSummary_"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    serve_mcp: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                agent: string;
            };
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": {
                    /** @constant */
                    jsonrpc: "2.0";
                    method: string;
                    params?: Record<string, never>;
                };
            };
        };
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": Record<string, never>;
                    "text/event-stream": unknown;
                };
            };
            /** @description A notification was accepted. */
            202: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            /** @description A JSON-RPC error, or from the gateway a problem. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": Record<string, never>;
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description A JSON-RPC error, or from the gateway a problem. */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": Record<string, never>;
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    get_me: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Identity"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    list_memory: {
        parameters: {
            query?: {
                /** @description By default, the first. */
                agent?: string | null;
                /** @description Left out, an operator gets the tenant's memory, and a user their own. */
                user?: string | null;
                /** @description The most items in one page. */
                limit?: number;
                /** @description From the page before. */
                cursor?: string | null;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Page_FileView_"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    get_memory: {
        parameters: {
            query?: {
                /** @description By default, the first. */
                agent?: string | null;
                /** @description Left out, an operator gets the tenant's memory, and a user their own. */
                user?: string | null;
            };
            header?: never;
            path: {
                path: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/octet-stream": unknown;
                };
            };
            /** @description The reply is too large for Lambda. Fetch it from `Location`, with no credentials. */
            303: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    put_memory: {
        parameters: {
            query?: {
                /** @description By default, the first. */
                agent?: string | null;
                /** @description Left out, an operator gets the tenant's memory, and a user their own. */
                user?: string | null;
                /** @description Take the content from this upload. */
                upload_id?: string | null;
            };
            header?: {
                /** @description Answer 412 instead of replacing a file's content. */
                "if-none-match"?: "*" | null;
            };
            path: {
                path: string;
            };
            cookie?: never;
        };
        requestBody?: {
            content: {
                "application/octet-stream": string;
            };
        };
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["FileView"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    delete_memory: {
        parameters: {
            query?: {
                /** @description By default, the first. */
                agent?: string | null;
                /** @description Left out, an operator gets the tenant's memory, and a user their own. */
                user?: string | null;
            };
            header?: never;
            path: {
                path: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description No Content */
            204: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    list_schedules: {
        parameters: {
            query?: {
                /** @description Only this session's. */
                session_id?: string | null;
                /** @description The most items in one page. */
                limit?: number;
                /** @description From the page before. */
                cursor?: string | null;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Page_ScheduleView_"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    create_schedule: {
        parameters: {
            query?: never;
            header?: {
                /** @description Repeating a request with the same key does the work once. */
                "idempotency-key"?: string | null;
            };
            path?: never;
            cookie?: never;
        };
        requestBody?: {
            content: {
                "application/json": components["schemas"]["NewSchedule"];
            };
        };
        responses: {
            /** @description Created */
            201: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ScheduleView"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    get_schedule: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                schedule_id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ScheduleView"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    delete_schedule: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                schedule_id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description No Content */
            204: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    pause_schedule: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                schedule_id: string;
            };
            cookie?: never;
        };
        requestBody?: {
            content: {
                "application/json": components["schemas"]["Pause"];
            };
        };
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ScheduleView"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    run_schedule: {
        parameters: {
            query?: never;
            header?: {
                /** @description Repeating a request with the same key does the work once. */
                "idempotency-key"?: string | null;
            };
            path: {
                schedule_id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description Accepted */
            202: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ScheduleView"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    list_secrets: {
        parameters: {
            query?: {
                /** @description The deployment's, not the tenant's. IAM auth only. */
                shared?: boolean;
                /** @description The most items in one page. */
                limit?: number;
                /** @description From the page before. */
                cursor?: string | null;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Page_Secret_"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    put_secret: {
        parameters: {
            query?: {
                /** @description The deployment's, not the tenant's. IAM auth only. */
                shared?: boolean;
            };
            header?: never;
            path: {
                name: string;
            };
            cookie?: never;
        };
        requestBody?: {
            content: {
                "application/json": components["schemas"]["NewSecret"];
            };
        };
        responses: {
            /** @description No Content */
            204: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    delete_secret: {
        parameters: {
            query?: {
                /** @description The deployment's, not the tenant's. IAM auth only. */
                shared?: boolean;
            };
            header?: never;
            path: {
                name: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description No Content */
            204: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    list_sessions: {
        parameters: {
            query?: {
                /** @description Only those. */
                agent?: string | null;
                /** @description Only those. */
                user?: string | null;
                /** @description Only those. */
                tag?: string | null;
                /** @description Those that the caller is a reader or a member of. */
                shared?: boolean;
                /** @description Those that were deleted, and can be restored. */
                deleted?: boolean;
                /** @description The most items in one page. */
                limit?: number;
                /** @description From the page before. */
                cursor?: string | null;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Page_SessionView_"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    create_session: {
        parameters: {
            query?: never;
            header?: {
                /** @description Repeating a request with the same key does the work once. */
                "idempotency-key"?: string | null;
            };
            path?: never;
            cookie?: never;
        };
        requestBody?: {
            content: {
                "application/json": components["schemas"]["NewSession"];
            };
        };
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Created"];
                };
            };
            /** @description Created */
            201: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Created"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    import_session: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: {
            content: {
                "application/json": components["schemas"]["Import"] | components["schemas"]["ImportByUpload"];
            };
        };
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Imported"];
                };
            };
            /** @description Created */
            201: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Imported"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    get_session: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                session_id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["SessionDetail"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    delete_session: {
        parameters: {
            query?: {
                /** @description Remove it for good, even if it is deleted already. */
                purge?: boolean;
                /** @description Purge it if it is deleted, and never if it is live. */
                deleted?: boolean;
                /** @description As `deleted`, and only if it still has this `deleted_at`, as it was listed. */
                deleted_at?: string | null;
            };
            header?: never;
            path: {
                session_id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description No Content */
            204: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    label_session: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                session_id: string;
            };
            cookie?: never;
        };
        requestBody?: {
            content: {
                "application/json": components["schemas"]["Labels"];
            };
        };
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["SessionDetail"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    get_archive: {
        parameters: {
            query?: {
                /** @description In the workspace. By default, all of it. */
                directory?: string | null;
            };
            header?: never;
            path: {
                session_id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/zip": unknown;
                };
            };
            /** @description The reply is too large for Lambda. Fetch it from `Location`, with no credentials. */
            303: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    put_archive: {
        parameters: {
            query?: {
                /** @description In the workspace. By default, all of it. */
                directory?: string | null;
                /** @description Take the content from this upload. */
                upload_id?: string | null;
            };
            header?: {
                /** @description Answer 412 instead of replacing a file's content. */
                "if-none-match"?: "*" | null;
            };
            path: {
                session_id: string;
            };
            cookie?: never;
        };
        requestBody?: {
            content: {
                "application/octet-stream": string;
            };
        };
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Unpacked"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    list_events: {
        parameters: {
            query?: {
                /** @description The last event id already seen. */
                after?: number;
                /** @description Seconds to wait for a change. */
                wait?: number;
                /** @description The most items in one page. */
                limit?: number;
                /** @description From the page before. */
                cursor?: string | null;
            };
            header?: never;
            path: {
                session_id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Page_Event_"];
                };
            };
            /** @description The reply is too large for Lambda. Fetch it from `Location`, with no credentials. */
            303: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    list_files: {
        parameters: {
            query?: {
                /** @description The most items in one page. */
                limit?: number;
                /** @description From the page before. */
                cursor?: string | null;
            };
            header?: never;
            path: {
                session_id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Page_FileView_"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    get_file: {
        parameters: {
            query?: {
                /** @description Give this content, as a `tool_result` named it. */
                sha256?: string | null;
            };
            header?: never;
            path: {
                session_id: string;
                path: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/octet-stream": unknown;
                };
            };
            /** @description The reply is too large for Lambda. Fetch it from `Location`, with no credentials. */
            303: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    put_file: {
        parameters: {
            query?: {
                /** @description Take the content from this upload. */
                upload_id?: string | null;
                executable?: boolean;
            };
            header?: {
                /** @description Answer 412 instead of replacing a file's content. */
                "if-none-match"?: "*" | null;
            };
            path: {
                session_id: string;
                path: string;
            };
            cookie?: never;
        };
        requestBody?: {
            content: {
                "application/octet-stream": string;
            };
        };
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["FileView"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    delete_file: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                session_id: string;
                path: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description No Content */
            204: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    fork_session: {
        parameters: {
            query?: never;
            header?: {
                /** @description Repeating a request with the same key does the work once. */
                "idempotency-key"?: string | null;
            };
            path: {
                session_id: string;
            };
            cookie?: never;
        };
        requestBody?: {
            content: {
                "application/json": components["schemas"]["NewFork"];
            };
        };
        responses: {
            /** @description Created */
            201: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Created"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    list_inherited: {
        parameters: {
            query?: {
                /** @description The most items in one page. */
                limit?: number;
                /** @description From the page before. */
                cursor?: string | null;
            };
            header?: never;
            path: {
                session_id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Page_InheritedExchange_"];
                };
            };
            /** @description The reply is too large for Lambda. Fetch it from `Location`, with no credentials. */
            303: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    list_messages: {
        parameters: {
            query?: {
                /** @description `context` is what the agent would see now. */
                view?: "history" | "context";
                /** @description The most items in one page. */
                limit?: number;
                /** @description From the page before. */
                cursor?: string | null;
            };
            header?: never;
            path: {
                session_id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Page_Message_"];
                };
            };
            /** @description The reply is too large for Lambda. Fetch it from `Location`, with no credentials. */
            303: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    redact_session: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                session_id: string;
            };
            cookie?: never;
        };
        requestBody?: {
            content: {
                "application/json": components["schemas"]["NewRedaction"];
            };
        };
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Redaction"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    forget_tool: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                session_id: string;
                tool: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description No Content */
            204: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    restore_session: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                session_id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["SessionDetail"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    preview_rewind: {
        parameters: {
            query: {
                /** @description The first turn to undo. */
                turn_id: string;
                /** @description The most items in one page. */
                limit?: number;
                /** @description From the page before. */
                cursor?: string | null;
            };
            header?: never;
            path: {
                session_id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Page_FileChange_"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    rewind_session: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                session_id: string;
            };
            cookie?: never;
        };
        requestBody?: {
            content: {
                "application/json": components["schemas"]["Rewind"];
            };
        };
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["SessionDetail"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    get_spilled: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                session_id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/zip": unknown;
                };
            };
            /** @description The reply is too large for Lambda. Fetch it from `Location`, with no credentials. */
            303: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    stream_events: {
        parameters: {
            query?: {
                /** @description The last event id already seen. */
                after?: number;
                /** @description By default 20 seconds while a turn runs, and otherwise 0. */
                wait?: number | null;
            };
            header?: {
                "last-event-id"?: number | null;
            };
            path: {
                session_id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "text/event-stream": unknown;
                };
            };
            /** @description The reply is too large for Lambda. Fetch it from `Location`, with no credentials. */
            303: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    list_subagents: {
        parameters: {
            query?: {
                /** @description The most items in one page. */
                limit?: number;
                /** @description From the page before. */
                cursor?: string | null;
            };
            header?: never;
            path: {
                session_id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Page_Subagent_"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    list_subagent_messages: {
        parameters: {
            query?: {
                /** @description The most items in one page. */
                limit?: number;
                /** @description From the page before. */
                cursor?: string | null;
            };
            header?: never;
            path: {
                session_id: string;
                agent_id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Page_Message_"];
                };
            };
            /** @description The reply is too large for Lambda. Fetch it from `Location`, with no credentials. */
            303: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    list_entries: {
        parameters: {
            query?: {
                /** @description A subagent's transcript instead of the main one. */
                agent_id?: string | null;
                /** @description The most items in one page. */
                limit?: number;
                /** @description From the page before. */
                cursor?: string | null;
            };
            header?: never;
            path: {
                session_id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["EntryPage"];
                };
            };
            /** @description The reply is too large for Lambda. Fetch it from `Location`, with no credentials. */
            303: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    list_turns: {
        parameters: {
            query?: {
                /** @description `desc` is newest first. */
                order?: "asc" | "desc";
                /** @description Only the turn that was posted with this key. */
                idempotency_key?: string | null;
                /** @description The most items in one page. */
                limit?: number;
                /** @description From the page before. */
                cursor?: string | null;
            };
            header?: never;
            path: {
                session_id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Page_TurnView_"];
                };
            };
            /** @description The reply is too large for Lambda. Fetch it from `Location`, with no credentials. */
            303: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    post_turn: {
        parameters: {
            query?: never;
            header?: {
                /** @description Repeating a request with the same key does the work once. */
                "idempotency-key"?: string | null;
            };
            path: {
                session_id: string;
            };
            cookie?: never;
        };
        requestBody?: {
            content: {
                "application/json": components["schemas"]["NewTurn"];
            };
        };
        responses: {
            /** @description Accepted */
            202: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["TurnView"];
                };
            };
            /** @description The reply is too large for Lambda. Fetch it from `Location`, with no credentials. */
            303: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    get_turn: {
        parameters: {
            query?: {
                /** @description Seconds to wait for a change. */
                wait?: number;
            };
            header?: never;
            path: {
                session_id: string;
                turn_id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["TurnView"];
                };
            };
            /** @description The reply is too large for Lambda. Fetch it from `Location`, with no credentials. */
            303: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    answer_turn: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                session_id: string;
                turn_id: string;
            };
            cookie?: never;
        };
        requestBody?: {
            content: {
                "application/json": components["schemas"]["Answer"];
            };
        };
        responses: {
            /** @description Accepted */
            202: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["TurnView"];
                };
            };
            /** @description The reply is too large for Lambda. Fetch it from `Location`, with no credentials. */
            303: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    cancel_turn: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                session_id: string;
                turn_id: string;
            };
            cookie?: never;
        };
        requestBody?: {
            content: {
                "application/json": components["schemas"]["Cancel"];
            };
        };
        responses: {
            /** @description Accepted */
            202: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["TurnView"];
                };
            };
            /** @description The reply is too large for Lambda. Fetch it from `Location`, with no credentials. */
            303: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    list_changes: {
        parameters: {
            query?: {
                /** @description `patch` gives a diff that `git apply` takes, in one piece. */
                format?: "list" | "patch";
                /** @description Only this file. */
                path?: string | null;
                /** @description The most items in one page. */
                limit?: number;
                /** @description From the page before. */
                cursor?: string | null;
            };
            header?: never;
            path: {
                session_id: string;
                turn_id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Page_FileChange_"];
                    "text/x-diff": unknown;
                };
            };
            /** @description The reply is too large for Lambda. Fetch it from `Location`, with no credentials. */
            303: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    put_feedback: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                session_id: string;
                turn_id: string;
            };
            cookie?: never;
        };
        requestBody?: {
            content: {
                "application/json": components["schemas"]["NewFeedback"];
            };
        };
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Feedback"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    delete_feedback: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                session_id: string;
                turn_id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description No Content */
            204: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    list_turn_messages: {
        parameters: {
            query?: {
                /** @description The most items in one page. */
                limit?: number;
                /** @description From the page before. */
                cursor?: string | null;
            };
            header?: never;
            path: {
                session_id: string;
                turn_id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Page_TurnMessage_"];
                };
            };
            /** @description The reply is too large for Lambda. Fetch it from `Location`, with no credentials. */
            303: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    get_prompt: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                session_id: string;
                turn_id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["PostedPrompt"];
                };
            };
            /** @description The reply is too large for Lambda. Fetch it from `Location`, with no credentials. */
            303: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    post_result: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                session_id: string;
                turn_id: string;
            };
            cookie?: never;
        };
        requestBody?: {
            content: {
                "application/json": components["schemas"]["ToolResult"];
            };
        };
        responses: {
            /** @description Accepted */
            202: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["TurnView"];
                };
            };
            /** @description The reply is too large for Lambda. Fetch it from `Location`, with no credentials. */
            303: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    stream_turn: {
        parameters: {
            query?: {
                /** @description The last event id already seen. */
                after?: number;
            };
            header?: {
                "last-event-id"?: number | null;
            };
            path: {
                session_id: string;
                turn_id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "text/event-stream": unknown;
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    warm_session: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                session_id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description Accepted */
            202: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    create_upload: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: {
            content: {
                "application/json": components["schemas"]["NewUpload"];
            };
        };
        responses: {
            /** @description Created */
            201: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Upload"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    get_usage: {
        parameters: {
            query?: {
                /** @description A UTC day. By default, the first of the month. */
                from?: string | null;
                /** @description Included. By default, today. */
                to?: string | null;
                group_by?: "day" | "agent" | "user" | "version" | "tenant";
                /** @description Only those. */
                agent?: string | null;
                /** @description For IAM callers and staff. */
                tenants?: "all" | null;
                /** @description The most items in one page. */
                limit?: number;
                /** @description From the page before. */
                cursor?: string | null;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["UsageReport"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    list_waiting: {
        parameters: {
            query?: {
                /** @description The most items in one page. */
                limit?: number;
                /** @description From the page before. */
                cursor?: string | null;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Page_WaitingTurn_"];
                };
            };
            /** @description The reply is too large for Lambda. Fetch it from `Location`, with no credentials. */
            303: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description A problem. Its `code` is stable; docs/api.md lists them. */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
}
