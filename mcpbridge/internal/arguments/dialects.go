package arguments

// A reading is what to do with a name that is not a tool's own.
type reading int

const (
	unknown reading = iota // ignore it, and say so
	added                  // a client's own: ignore it
	wrapper                // an object that holds the arguments: read its members
	synonym                // read it as the real name
	unclear                // it may mean the real name: refuse it
)

// A dialect is some names that clients and models use. Case, "_" and "-" do not count.
type dialect struct {
	reading reading
	means   string // the row holds only where this name exists
	names   string
	only    string // and, if not empty, this one too
}

// dialects is all that is known of how callers name arguments. The first row that fits decides.
var dialects = []dialect{
	{reading: added, names: "toolCallId tool toolName chatInput"},                                 // n8n
	{reading: added, names: "waitForPrevious taskProgress requestHeartbeat securityContext meta"}, // Gemini CLI, Cline, Letta, CrewAI
	{reading: added, names: "outcome next"},                                                       // copied from a result with its ids
	{reading: wrapper, names: "arguments args params parameters kwargs input toolInput options properties"},

	{reading: synonym, means: "text", names: "message prompt query question request input instruction instructions reply answer content"},
	{reading: synonym, means: "agent", names: "alias agentName agentAlias agentId upstream"},
	{reading: unclear, means: "taskId", names: "id task", only: "text"},
	{reading: synonym, means: "taskId", names: "id task"},
	{reading: synonym, means: "contextId", names: "conversationId threadId"},
	{reading: unclear, means: "contextId", names: "context conversation thread"},
	{reading: synonym, means: "requestId", names: "idempotencyKey"},
	{reading: synonym, means: "waitSeconds", names: "waitSecs waitSec timeoutSeconds maxWaitSeconds"},
	{reading: unclear, means: "waitSeconds", names: "wait waitMs waitTime maxWait timeout timeoutMs seconds blocking background async"},
	{reading: synonym, means: "files", names: "file attachments"},
	{reading: unclear, means: "data", names: "json payload"},
	{reading: synonym, means: "repo", names: "repository repoPath repositoryPath projectPath"},
	{reading: unclear, means: "repo", names: "repoUrl repoName project cwd path dir directory folder workdir workingDir workingDirectory workspace"},
	{reading: synonym, means: "ref", names: "branch commit revision gitRef"},
	{reading: synonym, means: "readOnly", names: "isReadOnly"},
	{reading: unclear, means: "readOnly", names: "ro mode access dryRun sandbox write writable noWrite allowWrite allowWrites allowEdits noEdit noEdits permissions permissionMode"},
	{reading: synonym, means: "model", names: "modelName modelId"},
	{reading: synonym, means: "effort", names: "reasoningEffort"},
	{reading: synonym, means: "maxCostUsd", names: "maxCost maxBudgetUsd budgetUsd"},
	{reading: unclear, means: "maxCostUsd", names: "budget maxBudget cost costLimit maxSpend"},
	{reading: synonym, means: "cursor", names: "nextCursor pageToken"},
	{reading: unclear, means: "cursor", names: "page offset"},
	{reading: synonym, means: "artifact", names: "artifactName artifactId file fileName"},

	// The members of a file.
	{reading: synonym, means: "name", names: "fileName path filePath"},
	{reading: synonym, means: "content", names: "contents text"},
	{reading: unclear, means: "content", names: "data bytes blob base64 url uri"},
	{reading: synonym, means: "mediaType", names: "mimeType contentType mime"},
}

// neverPartOfAnother are the names that no longer name can hold by chance.
var neverPartOfAnother = []string{"readOnly", "contextId", "taskId", "waitSeconds", "maxCostUsd"}

// truths are the words for a boolean.
var truths = map[string]bool{"true": true, "yes": true, "on": true, "1": true, "false": false, "no": false, "off": false, "0": false}

// nothings are the texts that stand for no number, boolean, list or object.
var nothings = []string{"", "null", "None", "undefined", "{}", "[]"}
