package ops

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pi-loop/pi-loop/internal/text"
)

// LifecycleEvents lists the events of pi itself that can trigger a loop. Any other name is one on its extension bus.
func LifecycleEvents() []string {
	return strings.Fields(`session_start session_compact session_tree input before_agent_start agent_start agent_end
		agent_settled turn_start turn_end message_start message_update message_end tool_call tool_result
		tool_execution_start tool_execution_update tool_execution_end model_select thinking_level_select user_bash`)
}

// hooks are pi's other events. They change a request or come as the session ends, when no loop can act on them.
var hooks = strings.Fields(`project_trust resources_discover session_shutdown session_before_switch session_before_fork
	session_before_compact session_before_tree session_compact_failed session_info_changed context context_with_system
	before_provider_request before_provider_headers after_provider_response provider_stream_event agent_before_settle
	ui_prompt_start ui_prompt_end cache_warming_decision mcp_servers_change`)

func checkEvent(name string) error {
	if slices.Contains(hooks, name) || name == "loop:fire" {
		return fmt.Errorf("%s cannot trigger a loop; use one of %s", name, strings.Join(LifecycleEvents(), ", "))
	}
	return nil
}

// eventNote warns about a name that pi itself never raises. It cannot be refused: an extension may raise any name.
func eventNote(name string) string {
	if name == "" || slices.Contains(LifecycleEvents(), name) {
		return ""
	}
	note := name + " is not one of pi's own events, so another extension must emit it on pi.events."
	if near := text.Nearest(name, LifecycleEvents()); near != "" {
		note += " Did you mean " + near + "?"
	}
	return note
}
