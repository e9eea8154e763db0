package dialect

import (
	"net/url"
	"strings"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/words"
)

// Gemini's requests. The API takes each field in camel case or in snake case.

// The methods that end a path, as in /v1beta/models/NAME:generateContent.
const (
	geminiWhole  = "generateContent"
	geminiStream = "streamGenerateContent"
)

// cutGeminiPath reads the end of a path. Vertex AI has the same ending under a longer path.
func cutGeminiPath(path string) (model, method string, found bool) {
	slash, colon := strings.LastIndexByte(path, '/'), strings.LastIndexByte(path, ':')
	if colon <= slash+1 {
		return "", "", false
	}
	folder := path[:slash+1]
	model, method = path[slash+1:colon], path[colon+1:]
	holdsModels := strings.HasSuffix(folder, "/models/") || strings.HasSuffix(folder, "/tunedModels/") || strings.HasSuffix(folder, "/endpoints/")
	return model, method, holdsModels && (method == geminiWhole || method == geminiStream)
}

// ReadGeminiURL completes a head with what Gemini's requests say outside their body.
func (h *Head) ReadGeminiURL(u *url.URL) {
	model, method, _ := cutGeminiPath(u.Path)
	h.Model, h.Streams = model, method == geminiStream
	h.InArray = h.Streams && u.Query().Get("alt") != "sse"
}

// GeminiPath replaces what follows a path's last slash, so as to ask a model for a kind of reply.
func GeminiPath(path, model string, streams bool) string {
	folder := path[:strings.LastIndexByte(path, '/')+1]
	if streams {
		return folder + model + ":" + geminiStream
	}
	return folder + model + ":" + geminiWhole
}

// geminiHosted names the tools that Google runs, in snake case. Each member of an entry in tools is a tool.
func geminiHosted(request jsontree.Value) (names []string) {
	for tool := range request.Get("tools").Items() {
		for field, value := range tool.Fields() {
			name := strings.Join(words.Split(field), "_")
			if name != "function_declarations" && name != "computer_use" && value.IsSet() {
				names = append(names, name)
			}
		}
	}
	// A cache holds the tools of the requests that use it.
	if usesCache(request) {
		names = append(names, "cached_content")
	}
	return names
}

func usesCache(request jsontree.Value) bool {
	return request.Any("cachedContent", "cached_content").IsSet()
}

func readGeminiItem(v jsontree.Value) item {
	it := item{json: string(v.Raw()), role: User, text: textOf(v.Get("parts"))}
	if v.Get("role").Is("model") {
		it.role = Assistant
	}
	for part := range v.Get("parts").Items() {
		switch call, answer := part.Any("functionCall", "function_call"), part.Any("functionResponse", "function_response"); {
		case call.IsSet():
			it.calls = append(it.calls, geminiCall(call))
		case answer.IsSet():
			it.results = append(it.results, result{answer.Any("id", "name").Str(), answer.Get("response", "output").Or(answer.Get("response")).Text(), true})
		case !part.Has("text"):
			it.attached = true
		}
	}
	return it
}

// geminiCall goes by the function's name where a call has no id.
func geminiCall(v jsontree.Value) ToolCall {
	return ToolCall{ID: v.Any("id", "name").Str(), Name: v.Get("name").Str(), Arguments: string(v.Get("args").Raw())}
}

// withGeminiResult returns parts with other output in the nth function's response.
func withGeminiResult(parts jsontree.Value, nth int, output string) string {
	var edited []string
	for part := range parts.Items() {
		fields := objectOf(part)
		name := fields.spelling("functionResponse", "function_response")
		if answer := part.Get(name); answer.IsSet() {
			if nth == 0 {
				fields = fields.with(name, objectOf(answer).without("parts").with("response", jsonObject("output", output)).String())
			}
			nth--
		}
		edited = append(edited, fields.String())
	}
	return jsonArray(edited...)
}

func (r *Request) geminiConfigName() string {
	return r.fields.spelling("generationConfig", "generation_config")
}

// geminiFormat leaves out a responseSchema, which is not a JSON Schema.
func (r *Request) geminiFormat() (schema string, json bool) {
	config := r.Field(r.geminiConfigName())
	if !config.Any("responseMimeType", "response_mime_type").Is("application/json") {
		return "", false
	}
	return config.Any("responseJsonSchema", "response_json_schema").JSON(), true
}

func (r *Request) askGeminiProse() {
	name := r.geminiConfigName()
	r.set(name, objectOf(r.Field(name)).without(
		"responseMimeType", "responseSchema", "responseJsonSchema", "stopSequences", "candidateCount", "maxOutputTokens",
		"response_mime_type", "response_schema", "response_json_schema", "stop_sequences", "candidate_count", "max_output_tokens",
	).String())
	if !r.Field("tools").IsEmpty() {
		r.set(r.fields.spelling("toolConfig", "tool_config"), `{"functionCallingConfig":{"mode":"NONE"}}`)
	}
}
