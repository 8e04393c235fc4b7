"""The training and test sets that the tests of the taggers share."""

from image_helpers import make_tagged_features
from scipy.spatial.distance import cdist
from sklearn.preprocessing import MultiLabelBinarizer

X, TAGS = make_tagged_features(240)
X_TEST, TEST_TAGS = make_tagged_features(150, seed=1)
VOCABULARY = [f"w{index}" for index in range(8)]
Y = MultiLabelBinarizer(classes=VOCABULARY).fit_transform(TAGS) > 0
# Eq. 4.4 is the Canberra distance between histograms offset by 0.5.
TEST_DISTANCES = cdist(X_TEST + 0.5, X + 0.5, "canberra")
