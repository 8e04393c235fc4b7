"""Image annotation (thesis chapter 4): feature extractors, taggers and metrics."""

from thesis_ml.annotate._annotator import Annotator
from thesis_ml.annotate._distances import cpam_distances
from thesis_ml.annotate._features.cpam import CPAM
from thesis_ml.annotate._features.dinov2 import DINOv2
from thesis_ml.annotate._features.rich import RichFeatures
from thesis_ml.annotate._metrics import AnnotationScores, annotation_scores
from thesis_ml.annotate._taggers.kernel import KernelTagger
from thesis_ml.annotate._taggers.nearest_neighbors import NeighbourTagger
from thesis_ml.annotate._taggers.svia import SVIA

__all__ = [
    "CPAM",
    "SVIA",
    "AnnotationScores",
    "Annotator",
    "DINOv2",
    "KernelTagger",
    "NeighbourTagger",
    "RichFeatures",
    "annotation_scores",
    "cpam_distances",
]
