package classify

import (
	"slices"
	"strings"

	"github.com/setback-dev/setback/internal/base/jsontree"
)

const (
	// An object of more fields than this has data of its own, beside which an error field is one more column.
	mostErrorFields = 8
	// A refusal or a bare message has no more fields than a status, a code, its words and what they are about.
	mostNoticeFields = 4
)

// The fields by which data can say that it is an error. outcomeMarks has each, so a new one is added here alone.
var (
	successFlags  = []string{"ok", "success", "succeeded", "successful"}
	errorFlags    = []string{"isError", "is_error"}
	problemFields = []string{
		"error", "Error", "errors", "errorMessages", "error_message", "errorMessage", "error_msg", "ErrorMessage", "Error Message",
		"exception", "error_type", typeField, "错误",
	}
	failedTallies = []string{"failed", "failed_count", "failedCount", "failure_count", "failureCount", "error_count", "errorCount", "rejected"}
	noticeFields  = []string{"message", "Message", "msg", "errmsg", "detail", "reason", "status_message"}
)

// typeField names the exception in an error from AWS, and the type of any record in some other APIs.
const typeField = "__type"

// isErrorPayload reports whether data is the call's own error, and not a record of some other failure.
func isErrorPayload(data jsontree.Value) bool {
	if data.Kind() == jsontree.Array {
		return isErrorList(data)
	}
	if data.Any("ok", "success").True() {
		return false
	}
	return hasErrorFields(data) || didNoRows(data) || isErrorNotice(data)
}

// isErrorList recognises a list that holds one error, as Google's replies do, or nothing but refusals.
func isErrorList(list jsontree.Value) bool {
	only := list.First()
	if only != list.Last() {
		return everyRowFailed(list)
	}
	isValidationError := only.Has("loc", "msg") || only.Has("errorCode", "message")
	return isValidationError || (!isRecord(only) && hasErrorFields(only))
}

func everyRowFailed(rows jsontree.Value) bool {
	for row := range rows.Items() {
		if !row.Any("success", "ok").False() || isRecord(row) {
			return false
		}
	}
	return rows.First().Exists()
}

// hasErrorFields recognises the conventions by which APIs mark an error.
func hasErrorFields(v jsontree.Value) bool {
	if v.Any(successFlags...).False() || v.Any(errorFlags...).True() {
		return true
	}
	if v.Any("type", "object").Is("error") {
		return !isRecord(v) || v.Has("error")
	}
	problem := v.Any(problemFields...)
	if statesProblem(problem) {
		return !isRecord(v) && (fieldCount(v) <= mostErrorFields || problem.Has("message"))
	}
	status := v.Any("status", "response_status", "status_code", "statusCode", "code", "cod")
	code, _ := status.Int()
	isExplained := v.Any("message", "msg", "title", "detail").IsSet()
	if status.IsFold("error") || (isFailingStatus(int(code)) && isExplained) {
		return !isRecord(v)
	}
	return v.Has("message", "documentation_url") || (v.Has("errorMessages") && !v.Get("errors").IsEmpty()) || v.Get("detail").First().Has("loc", "msg")
}

func statesProblem(field jsontree.Value) bool {
	if field.IsEmpty() || field.False() || field.Kind() == jsontree.Number {
		return false
	}
	// Some APIs fill the field in a success too.
	code := field.Get("code").Or(field)
	return !slices.ContainsFunc([]string{"none", "null", "ok", "success", "no error", "0"}, code.IsFold) && code.JSON() != "0"
}

// isRecord recognises a thing with an identity or a history, such as a job, a charge or a log's entry. Its failure is not the call's.
func isRecord(v jsontree.Value) bool {
	const fewestFields = 4
	identity := v.Any("id", "uuid", "job_id", "jobId", "run_id", "build_id", "created_at", "createdAt", "started_at", "finished_at", "level")
	return identity.IsSet() && fieldCount(v) >= fewestFields && !v.Has("jsonrpc") && !v.Get("object").Is("response")
}

func fieldCount(v jsontree.Value) int {
	count := 0
	for range v.Fields() {
		count++
	}
	return count
}

// didNoRows recognises a bulk write's tally in which some rows failed and none was done.
func didNoRows(v jsontree.Value) bool {
	if v.Any(failedTallies...).Count() == 0 {
		return false
	}
	tallied := false
	for name, field := range v.Fields() {
		name = strings.TrimRight(strings.TrimSuffix(strings.ToLower(name), "count"), "_")
		if slices.Contains(doneTallies, name) {
			if field.Count() > 0 || field.First().Exists() {
				return false
			}
			tallied = true
		}
	}
	return tallied && !isRecord(v)
}

var doneTallies = []string{
	"created", "updated", "deleted", "inserted", "upserted", "imported", "added", "written", "sent", "uploaded", "accepted", "success", "succeeded", "successful",
}

// isErrorNotice recognises a small object that is nothing but a refusal, or a sentence that is an error.
func isErrorNotice(v jsontree.Value) bool {
	said := v.Any(noticeFields...)
	status := strings.ToLower(v.Any("status", "result", "outcome").Str())
	if !said.IsSet() && status == "" {
		return false
	}
	fields := fieldCount(v)
	switch {
	case fields > mostNoticeFields || isRecord(v):
		return false
	case slices.Contains(errorStatuses, status):
		return true
	case slices.Contains(refusalStatuses, status):
		return said.IsSet() || fields == 1
	case status != "":
		return false
	}
	// Beside anything but a code, a message is data: a chat's, a commit's.
	code := v.Any("code", "errcode", "error_code", "status_code", "status")
	hasData := !v.Any("data", "result").IsEmpty()
	hasFailingCode := code.IsSet() && code.Text() != "0" && code.Text() != "200"
	isBare := fields == 1 || (hasFailingCode && !hasData)
	return isBare && isErrorMessage(said.Str())
}

var (
	// errorStatuses can only be a call's. refusalStatuses may also be the state of a thing, unless they come with a reason.
	errorStatuses   = []string{"not_found", "forbidden", "unauthorized", "permission_denied", "rate_limited", "bad_request", "invalid_request"}
	refusalStatuses = []string{"error", "rejected", "denied", "refused", "declined", "failed", "failure", "fail", "blocked", "invalid", "timeout"}
)

// holdsNothing recognises [] and a wrapper around nothing but empty lists and counts.
func holdsNothing(v jsontree.Value) bool {
	if v.Kind() == jsontree.Array {
		return v.IsEmpty()
	}
	lists := 0
	for name, field := range v.Fields() {
		count, isNumber := field.Int()
		switch {
		case name == "errors" || name == "warnings":
		case field.Kind() == jsontree.Array && field.IsEmpty():
			lists++
		case field.Kind() <= jsontree.Bool, isNumber && count == 0, field.Kind() == jsontree.Object && field.IsEmpty():
		case !slices.Contains(searchEchoes, name):
			return false
		}
	}
	return lists > 0
}

// searchEchoes are the fields in which a search repeats what it was asked, or numbers its pages.
var searchEchoes = []string{"query", "object", "page", "limit", "offset", "per_page", "status", "url", "meta", "pagination"}
