package unwrap

import (
	"strconv"
	"strings"

	"github.com/setback-dev/setback/internal/base/words"
)

const (
	// A line that holds only a label and a number is no longer than this.
	longestLabelLine = 72
	// A runner's heading and footing each lie within this many bytes.
	labelWindow = 200
)

var (
	exitLine = words.Pattern(`(?i)^[\[(<*#=\- ]*(?:(?:process |command )?(?:exit|return)[ _]?(?:code|status)|(?:process|command) exited with (?:exit )?(?:code|status)|` +
		`退出[状态代]*码|退出碼|返回[代]?码|終了コード|終了ステータス|종료 ?코드|c[oó]digo de (?:salida|sa[ií]da|retorno)|code de (?:sortie|retour)|codice di uscita|` +
		`exit-code|rückgabecode|код (?:возврата|выхода|завершения))[*:：=> ]*(-?\d{1,10})(?:\s*\(.*\))?(?:</\w+>|[\])>*=.\- ])*$`)
	streamLabel = words.Pattern(`(?i)^[\[<*#=\- ]*/?(?:std(?:out|err)|standard (?:output|error)|code output|execution info|标准(?:输出|错误)|標準(?:出力|エラー))` +
		`(?:[\]>*=\- ]*[:：]\**\s*|[\]>*=\- ]*$)`)
)

// openLabelledLines reads a runner's report in plain lines: labelled streams, and an exit code at either end.
func (c *Content) openLabelledLines() {
	first, _, _ := strings.Cut(c.Text[:min(len(c.Text), labelWindow)], "\n")
	tail := c.Text[max(0, len(c.Text)-labelWindow):]
	last := tail[strings.LastIndexByte(tail, '\n')+1:]
	if !isStreamLabel(first) && exitCodeIn(first) == nil && exitCodeIn(last) == nil {
		return
	}
	c.Program = true
	var printed strings.Builder
	offset := 0
	for line := range strings.Lines(c.Text) {
		nearAnEnd := offset < labelWindow || offset > len(c.Text)-labelWindow
		offset += len(line)
		bare := strings.TrimSpace(line)
		if nearAnEnd && exitCodeIn(bare) != nil {
			c.ExitCode = exitCodeIn(bare)
			continue
		}
		if isStreamLabel(bare) {
			line = strings.TrimLeft(line, " \t")[len(streamLabel().FindString(bare)):]
		}
		printed.WriteString(line)
	}
	c.Text = strings.TrimSpace(printed.String())
}

func exitCodeIn(line string) *int {
	if len(line) > longestLabelLine || !words.HasDigit(line) || !mentionsAny(line, "ode", "ODE", "tatus", "digo", "odice") {
		return nil
	}
	match := exitLine().FindStringSubmatch(strings.TrimSpace(line))
	if match == nil {
		return nil
	}
	code, err := strconv.Atoi(match[1])
	if err != nil {
		return nil
	}
	return &code
}

func isStreamLabel(line string) bool {
	const longestLabel = 24
	opening := line[:min(len(line), longestLabel)]
	return mentionsAny(opening, "td", "TD", "tandard", "utput", "INFO") && streamLabel().MatchString(line)
}

// mentionsAny spares most lines a pattern. It lets every line through whose labels may be in another script.
func mentionsAny(line string, parts ...string) bool {
	for _, part := range parts {
		if strings.Contains(line, part) {
			return true
		}
	}
	const firstNonLatinByte = 0xd0
	bare := strings.TrimLeft(line, "[(<*#=- ")
	return bare != "" && bare[0] >= firstNonLatinByte
}
