package status

// A Prediction is the outcome of asking one pod for one.
type Prediction struct {
	Pod string `json:"pod"`
}
