import pytest

import opgrad
from opgrad.testing import assert_close


@pytest.mark.parametrize("normalized", [False, True])
@pytest.mark.parametrize("unit", [1, 1 + 1j])
@pytest.mark.parametrize(("n_fft", "hop", "width"), [(8, 2, 8), (9, 4, 7), (6, 3, 6)])
def test_istft_undoes_stft(rng, n_fft, hop, width, unit, normalized):
    signal = opgrad.tensor(rng.normal(size=(2, 25)) * unit)
    window = opgrad.tensor(rng.uniform(0.5, 1, width) * unit)
    settings = n_fft, hop, width, window
    spectrogram = opgrad.stft(signal, *settings, normalized=normalized, return_complex=True)
    found = opgrad.istft(
        spectrogram, *settings, normalized=normalized, length=25, return_complex=unit != 1
    )
    assert_close(found, signal)


def test_a_transform_of_one_point_does_not_share_memory():
    signal = opgrad.ones(1, dtype=opgrad.complex64)
    opgrad.fft.fft(signal).zero_()
    assert signal.item() == 1
