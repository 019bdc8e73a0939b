package tui

import (
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"

	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/layout"
	"example.com/kubectl-seldon/pkg/wait"
)

// A page is one of the things that the screen can show.
type page int

const (
	listPage page = iota
	detailPage
	timelinePage
	helpPage
	pages
)

// A tick moves ages and countdowns on.
type tick struct{}

// model is what the user is looking at.
type model struct {
	now           func() time.Time
	styles        styles
	width, height int
	// all are in the order of the list, and rollouts are those of them that pass the filter.
	all, rollouts []*rollout
	filter        string
	// hadAny tells a list that has emptied from one that is still to be read.
	hadAny bool
	// typing is set while keys go to the filter.
	typing   bool
	logs     func(wait.Update) []string
	showLogs bool
	// quitRollsBack only changes what is said of quitting.
	quitRollsBack bool

	// chosen follows a rollout as the list is reordered. Until there is one, the worst is selected.
	chosen kube.Key
	// opened is the page under the help, which is the list until another is asked for.
	opened   page
	helping  bool
	unfolded bool
	// offsets are how far each page is scrolled.
	offsets [pages]int
	quit    bool
}

func newModel(now func() time.Time, p styles) *model {
	return &model{now: now, styles: p, width: 80, height: 24}
}

// resize keeps the size that it has if the terminal does not know its own.
func (m *model) resize(width, height int) {
	if width > 0 && height > 0 {
		m.width, m.height = width, height
	}
}

func (m *model) page() page {
	switch {
	case m.helping:
		return helpPage
	case m.opened == listPage && len(m.all) == 1 && m.filter == "" && !m.typing:
		return detailPage
	default:
		return m.opened
	}
}

func (m *model) selected() int {
	return max(slices.IndexFunc(m.rollouts, func(r *rollout) bool { return r.key() == m.chosen }), 0)
}

// Init implements tea.Model.
func (m *model) Init() tea.Cmd { return nextTick() }

func nextTick() tea.Cmd {
	return tea.Tick(time.Second, func(time.Time) tea.Msg { return tick{} })
}

// Update implements tea.Model.
func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case tick:
		return m, nextTick()
	case []*rollout:
		m.all, m.hadAny = msg, m.hadAny || len(msg) > 0
		m.setFilter(m.filter)
	case tea.WindowSizeMsg:
		m.resize(msg.Width, msg.Height)
	case tea.KeyPressMsg:
		m.press(msg.String())
		if m.quit {
			return m, tea.Quit
		}
	}
	return m, nil
}

// View implements tea.Model.
func (m *model) View() tea.View {
	return tea.View{Content: m.screen(), AltScreen: true}
}

func (m *model) press(name string) {
	if m.typing && m.edit(name) {
		return
	}
	switch name {
	case "/":
		if len(m.all) > 1 {
			m.typing, m.opened, m.helping = true, listPage, false
		}
	case "l":
		m.showLogs = m.logs != nil && (!m.showLogs || m.page() != detailPage)
		if m.page() != detailPage {
			m.open(detailPage)
		}
	case "q", "ctrl+c":
		m.quit = true
	case "?":
		m.helping = !m.helping
	case "esc", "left", "h", "backspace":
		m.back()
	case "enter", "right":
		if m.page() == listPage {
			m.open(detailPage)
		}
	case "t":
		if m.page() == timelinePage {
			m.back()
		} else {
			m.open(timelinePage)
		}
	case "f":
		m.unfolded = !m.unfolded
	case "up", "k":
		m.move(-1)
	case "down", "j":
		m.move(1)
	case "pgup", "b":
		m.move(-m.sheet().room)
	case "pgdown", "space":
		m.move(m.sheet().room)
	case "home", "g":
		m.move(-layout.Unlimited)
	case "end", "G":
		m.move(layout.Unlimited)
	}
}

func (m *model) open(p page) {
	if len(m.rollouts) == 0 {
		return
	}
	if m.page() == listPage {
		m.offsets[detailPage] = 0
	}
	m.chosen, m.opened, m.helping = m.rollouts[m.selected()].key(), p, false
	m.offsets[timelinePage] = layout.Unlimited
}

func (m *model) back() {
	switch {
	case m.helping:
		m.helping = false
	case m.opened > listPage:
		m.opened--
	default:
		m.setFilter("")
	}
}

func (m *model) move(by int) {
	p := m.page()
	if p == listPage {
		if len(m.rollouts) > 0 {
			at := m.selected()
			m.chosen = m.rollouts[at+max(min(by, len(m.rollouts)-1-at), -at)].key()
			m.offsets[p] = m.sheet().offset
		}
		return
	}
	l := m.sheet()
	m.offsets[p] = l.offset + max(min(by, l.maxOffset()-l.offset), -l.offset)
	if p == timelinePage && m.offsets[p] == l.maxOffset() {
		m.offsets[p] = layout.Unlimited // stays at the end as the timeline grows
	}
}
