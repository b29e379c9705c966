"""Every tuned number of the policy, with its reason."""

from dataclasses import dataclass

from pinnrun.estimation.error_bars import WITHIN_NOISE


@dataclass(frozen=True)
class Thresholds:
    # Training aims at this share of the tolerance, since an estimate may be three times too low.
    aim: float = 1 / 3
    # An estimate by patches holds half their doubt, so it is at most two times too low.
    aim_in_patches: float = 1 / 2
    # A stalled window settles for this share. To enlarge it would cost more than all its training so far.
    near_enough: float = 0.6
    # An error of the solve below this share of a constant's scatter adds under 5% to its standard deviation.
    within_noise: float = WITHIN_NOISE
    # Training takes up a function's new prior once its size or a length differs by this factor.
    new_prior: float = 2.5
    # An output with a larger relative error than this is one that should be zero, and it would never improve.
    zero_output: float = 0.5
    # Data that leave a field this many times its variation do not determine it.
    loose: float = 10.0
    # A problem with no unique solution gets these steps all the same, so that what it does determine can be seen.
    settling_steps: int = 40

    # Validations before training can be called stalled. Its first few often gain little.
    patience: int = 4
    # Over this last share of its validations, training that still pays lowers its residual by `least_gain`.
    stall_share: float = 1 / 3
    least_gain: float = 1.4

    # Before any estimate: a typical error over its held-out residual, and a typical gain from corrections.
    first_ratio: float = 0.1
    first_gain: float = 100.0
    # Corrections seldom gain more than this together, whatever the first one promises.
    most_gain: float = 300.0
    # An error that is foreseen from the residual may be this many times larger.
    doubt: float = 1.5
    # Between estimates lie so many validations, and this share of the steps so far, which bounds their cost.
    rest_validations: int = 2
    rest_share: float = 1 / 3
    # The error may be far smaller than the residual suggests, or the problem linear. So a first estimate comes after
    # these steps, and another whenever the steps have grown by the factor.
    first_estimate: int = 20
    estimate_growth: int = 3
    # Training has probably overtaken the best answer once its foreseen error is this many times smaller.
    overtaking: float = 2.0

    # A larger error is too far from linear: its correction would fit the points and be rough between them.
    most_corrected: float = 0.05
    # A correction that leaves less than this share of the residual has solved the problem, however large it is.
    solved_share: float = 0.05
    # Equations with a scaled residual below this are met, whatever it was before the correction.
    met: float = 1e-4
    # Each correction gains less than the one before it. So two more are taken to gain at most this each.
    correction_gain: float = 30.0
    # Two corrections lower an error about this many times more than the first does the residual, without a polish of
    # the first and with one. A third costs more than the training that would spare it.
    unpolished_gain: float = 10.0
    polished_gain: float = 100.0
    # Unless the first leaves less than this. That is its damping's doing, and a polish may then gain a million.
    damped: float = 2e-6
    # A correction is polished until it should be this many times within the aim.
    polish: float = 3.0
    # A correction, a round or a pass that lowers the error by less than this factor has not paid.
    progress: float = 1.5

    # Where patches find this many times the error that the tangents did, the network cannot mend it either.
    blind: float = 2.0
    # A lost network is behind if at its last pace it would need more steps than this. Its pace hardly ever rises.
    most_steps_ahead: int = 100
    # Patches seldom need more than the rest of `max_seconds`, after this share of it for the network.
    network_share: float = 0.25
    # A stage of dear patches that lowers the error by less than this factor is the last.
    least_patch_gain: float = 1.1
    # The most noise for which patches that take over a fit relax their aim.
    most_noise: float = 1e-2

    # Mends in one window. Each starts the forecast again, so they must end.
    most_mends: int = 4
    # A field this many times larger or smaller than its scale unbalances the loss.
    too_large: float = 5.0
    too_small: float = 10.0
    # Below this share of its scale a field is constant, and with a larger error its size is not known.
    flat: float = 1e-5
    sized_error: float = 0.5
    # A solution is smooth if corrections leave less than this share of the network's residual, or than this error.
    smooth_share: float = 0.005
    smooth_error: float = 1e-5

    # Where a correction leaves this share of the residual, no direction lowers it: the weights are in a false minimum.
    false_minimum: float = 0.97
    # An error this large at a stall is a failure to learn, and no lack of neurons.
    lost: float = 0.03
    # A system of ODEs is stiff if this first share of the window holds `layer_share` of the loss.
    layer_width: float = 0.02
    layer_share: float = 0.5
    # Such a window is cut to this share of its length, which still holds the layer.
    layer_cut: float = 1 / 8
    # The held-out loss over the training loss, past which points are lacking. More than `most_surplus` times the
    # usual points make a step too dear.
    overfit: float = 10.0
    most_surplus: float = 8.0
    # Fourier features reach this far past the residual's own wave, whose peak is broad.
    wave_margin: float = 1.25
    # A restart lies this many times farther from the offsets than the first start, to reach another basin.
    bolder: float = 8.0
    most_restarts: int = 3
    # A false minimum misses a visible part of its readings: more than this, in the fields' scales.
    large_misfit: float = 0.01
    # A calibration that leaves this much, and has no credible estimate, is not on its way to the readings.
    gross_misfit: float = 0.3
    # Other starts in a run. Their networks have at most so many weights together, which bounds their cost.
    most_starts: int = 13
    weights_in_starts: int = 4000
    # Two fits in one minimum have losses within the first factor. A start that gains the second ends the search.
    better: float = 2.0
    far_better: float = 20.0
    # The search also ends once so many starts have come to its best fit, with their constants within this share.
    agreeing_starts: int = 4
    same_constants: float = 0.1
    # Newton's method has shown by then whether it converges.
    newton_steps: int = 6
    # Widening by this factor doubles the cost of a step. A dense step costs the cube of the weights.
    growth: float = 1.3
    most_weights: int = 4000
    # Rounds in a row that may fail to pay. One may just be unlucky.
    most_fruitless: int = 2

    # A field in a later window is measured against at least this share of its variation in an earlier one.
    floor_share: float = 0.5
    most_passes: int = 3
    # A further pass tightens each window's share by a factor between these: enough to matter, and within float64.
    least_tightening: float = 0.5
    most_tightening: float = 1e-6
    # A window that was cut short is no answer if its error is this many times that of the finished ones.
    far_above: float = 10.0


THRESHOLDS = Thresholds()
