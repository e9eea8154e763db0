package benchmark

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"time"
)

// story is one run, before any format has recorded it.
type story struct {
	id                     int
	system, prompt, answer string
	steps                  []step
}

// step is a model's reply with one call, and that call's result.
type step struct {
	id, said, tool string
	// thought is the model's reasoning. aside, if set, is what the agent and the person say to each other before the step.
	thought   string
	aside     *aside
	arguments object
	output    string
	failed    bool
}

type aside struct{ agent, person string }

// One call in this many fails, and is put right. Recorded benchmark runs have about that share.
const failsOneIn = 10

func compact(v any) string {
	text, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return string(text)
}

func (s *story) add(said, tool string, arguments object, output string, failed bool) {
	s.steps = append(s.steps, step{
		id: fmt.Sprintf("call_%012d%012d", s.id, len(s.steps)), said: said, tool: tool, arguments: arguments, output: output, failed: failed,
	})
}

func (s *story) failures() (count int) {
	for _, step := range s.steps {
		if step.failed {
			count++
		}
	}
	return count
}

// at is the time of the nth half step.
func (s *story) at(n int) time.Time {
	return time.Date(2026, 1, 5, 9, 0, 0, 0, time.UTC).Add(time.Duration(s.id)*time.Minute + time.Duration(n)*1234*time.Millisecond)
}

func (s *story) uuid(n int) string { return fmt.Sprintf("%08d-0000-4000-8000-%012d", s.id, n) }

func usageAt(turn int, input, output string) object {
	return object{input: 2000 + 400*turn, output: 90, "total_tokens": 2090 + 400*turn}
}

// serviceStory is a support agent's run: a policy of 6 KB, tools that return records of about 1 KB, and a word with the customer every other call.
func serviceStory(id, calls int) *story {
	random := rand.New(rand.NewPCG(uint64(id), 2))
	s := &story{
		id: id, system: strings.Repeat("Look an order up before you change it, and tell the customer what a change will cost.\n", 72),
		prompt: "Hello, I moved house last week. Which of my orders have not left yet, and can they go to 4 Mill Lane?",
		answer: "Two of your orders are still at the depot, and they will now go to 4 Mill Lane. The others were delivered before you moved.",
	}
	for len(s.steps) < calls {
		order := fmt.Sprintf("W%07d", random.IntN(1e7))
		var items []object
		for range 3 + random.IntN(6) {
			items = append(items, object{
				"item_id": fmt.Sprint(random.IntN(1e9)), "name": "Desk lamp", "price": float64(random.IntN(9000)) / 100,
				"options": object{"colour": "green", "power": "mains"}, "note": "Packed with a spare bulb",
			})
		}
		record := compact(object{"order_id": order, "status": "pending", "address": object{"street": "9 Quay Road", "city": "Cork"}, "items": items})
		switch {
		case random.IntN(failsOneIn-1) == 0:
			s.add("", "get_order", object{"order_id": order[1:]}, "Error: order not found", true)
			s.add("That number lacks its letter, so I will look again.", "get_order", object{"order_id": order}, record, false)
		case len(s.steps)%5 == 4:
			s.add("I will change the address now.", "update_order_address", object{"order_id": order, "street": "4 Mill Lane"}, record, false)
		default:
			s.add("", "get_order", object{"order_id": order}, record, false)
		}
	}
	for i := 2; i < len(s.steps); i += 2 {
		s.steps[i].aside = &aside{
			agent:  "Here is what I have so far:\n" + strings.Repeat("- A green desk lamp with a spare bulb, which is still at the depot in Cork.\n", 8) + "Shall I go on?",
			person: "Yes please. I also ordered some things last month, so look at those as well, and tell me if the change costs anything.",
		}
	}
	return s
}

// toolDefinitions is what a request tells the model of its tools. The formats that record requests have it.
var toolDefinitions = sync.OnceValue(func() (list []object) {
	for _, verb := range []string{"get", "update", "cancel"} {
		for _, noun := range []string{"order", "order_address", "customer", "payment"} {
			list = append(list, object{"type": "function", "function": object{
				"name": verb + "_" + noun, "description": "Use this to " + verb + " one " + noun + ". Confirm the details with the customer first, and explain the result.",
				"parameters": object{"type": "object", "required": []string{"order_id"}, "properties": object{
					"order_id": object{"type": "string", "description": "The order's id, with its letter, such as W0000000."},
					"street":   object{"type": "string", "description": "The first line of the address, such as 4 Mill Lane."},
				}},
			}})
		}
	}
	return list
})

// codingStory searches, reads, edits and tests, all through a shell.
func codingStory(id, calls int) *story {
	random := rand.New(rand.NewPCG(uint64(id), 3))
	s := &story{id: id, system: strings.Repeat("Read the code before you change it, and run the tests after each change that you make.\n", 60), prompt: "Make the totals add up.", answer: "The totals add up, and the tests pass."}
	run := func(command, output string, failed bool) {
		s.add("Next I will look at the totals.", "bash", object{"command": command}, output, failed)
		s.steps[len(s.steps)-1].thought = strings.Repeat("The limit may be compared the wrong way round, so the next thing to see is where it is used. ", 2+random.IntN(12))
	}
	const test = "cd /src/shop && go test ./cart 2>&1"
	for part := 0; len(s.steps) < calls; part++ {
		edit := func() {
			run(fmt.Sprintf("sed -i 's/> limit/>= limit%d/' cart/part%d.go", len(s.steps), part), "", false)
		}
		run(fmt.Sprintf("rg -n 'row%d' cart | head -40", part), sourceText(random, 5+random.IntN(35)), false)
		run(fmt.Sprintf("cat -n cart/part%d.go", part), sourceText(random, 20+random.IntN(200)), false)
		edit()
		if random.IntN(2) == 0 {
			run(test, "--- FAIL: TestTotals (0.00s)\n    cart_test.go:12: got 3, want 4\nFAIL", true)
			edit()
		}
		run(test, "ok  \tshop/cart\t0.012s", false)
	}
	return s
}

func (s step) exitCode() int {
	if s.failed {
		return 1
	}
	return 0
}

func (s step) status(good, bad string) string {
	if s.failed {
		return bad
	}
	return good
}
