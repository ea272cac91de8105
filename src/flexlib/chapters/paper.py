"""The figures that Jamroz, Kolinski and Kihara (2012) report, to set beside ours."""

import pandas as pd

PROTEINS = 592
CLASSES = {
    "Mainly Alpha": 111,
    "Mainly Beta": 149,
    "Alpha Beta": 256,
    "Few Secondary Structures": 76,
}
DEFINITIONS = {"r": 0.86, "smaller": 0.999}
ADDING_GNM = {"r": -0.013, "rms": -0.010}
R_AGAINST_RMS = 0.627  # across the seventeen sets, Fig. 3
WITHIN_ONE_ANGSTROM = 0.70  # the share of proteins, set 12

TABLE_1 = pd.DataFrame(
    [
        ("bfactor", 565, 0.484, 0.504),
        ("distance", 584, 0.509, 0.514),
        ("distance_sq", 586, 0.545, 0.549),
        ("contacts_6", 571, -0.374, -0.384),
        ("contacts_8", 591, -0.480, -0.481),
        ("contacts_12", 590, -0.554, -0.556),
        ("contacts_15", 587, -0.568, -0.571),
        ("contacts_16", 571, -0.567, -0.571),
        ("contacts_18", 587, -0.562, -0.565),
        ("contacts_20", 585, -0.555, -0.559),
        ("contacts_22", 584, -0.545, -0.551),
        ("asa", 580, 0.404, 0.407),
        ("asa_norm", 590, 0.476, 0.477),
        ("depth_mean", 559, -0.352, -0.371),
        ("depth_ca", 553, -0.339, -0.359),
        ("hse_up_ca", 568, -0.385, -0.398),
        ("hse_down_ca", 567, -0.389, -0.402),
        ("hse_up_cb", 537, -0.339, -0.363),
        ("hse_down_cb", 561, -0.383, -0.399),
        ("gnm_16", 586, 0.643, 0.648),
        ("gnm", 591, 0.646, 0.646),
    ],
    columns=["feature", "significant", "r", "r_significant"],
).set_index("feature")

TABLE_2 = pd.DataFrame(
    [
        (1, 584, 0.638, 0.644, 1.075),
        (2, 587, 0.654, 0.658, 1.067),
        (3, 587, 0.655, 0.659, 1.060),
        (4, 589, 0.661, 0.664, 1.048),
        (5, 586, 0.652, 0.657, 1.063),
        (6, 589, 0.665, 0.668, 1.042),
        (7, 588, 0.667, 0.668, 1.042),
        (8, 588, 0.656, 0.660, 1.053),
        (9, 588, 0.666, 0.669, 1.045),
        (10, 589, 0.665, 0.667, 1.043),
        (11, 587, 0.665, 0.669, 1.045),
        (12, 588, 0.666, 0.670, 1.042),
        (13, 588, 0.667, 0.670, 1.042),
        (14, 588, 0.666, 0.670, 1.042),
        (15, 588, 0.669, 0.673, 1.073),
        (16, 587, 0.660, 0.665, 1.092),
        (17, 587, 0.647, 0.651, 1.092),
    ],
    columns=["set", "significant", "r", "r_significant", "rms"],
).set_index("set")

TABLE_3 = pd.DataFrame(
    [
        ("1mof", 0.69, 0.80, 4.92, 1.91, 1.91, 1.0, 1.55),
        ("1dq3", 0.50, 0.81, 0.94, 2.64, 0.85, 0.4, 0.71),
        ("1gpc", 0.55, 0.78, 1.93, 4.32, 1.42, 0.4, 1.04),
        ("1a1x", 0.61, 0.82, 1.60, 1.72, 1.09, 0.6, 0.79),  # printed as 1alx
    ],
    columns=["id", "r_b", "r_svr", "rms_b", "rms_one", "rms_best", "alpha", "rms_svr"],
).set_index("id")

TABLE_4 = pd.DataFrame(
    [
        ("NMR vs. MD", 136, 0.651, 0.667, 2.425),
        ("NMR vs. prediction", 138, 0.739, 0.747, 1.808),
        ("MD vs. prediction", 138, 0.686, 0.693, 2.165),
    ],
    columns=["pair", "significant", "r", "r_significant", "rms"],
).set_index("pair")
