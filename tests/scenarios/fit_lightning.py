"""Jobs of many epochs under Lightning."""

import lightning
import torch
from fit_cases import end_of_step, mark, note, run_cases
from torch import nn
from torch.utils.data import DataLoader, TensorDataset


class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(64, 256)

    def training_step(self, batch, index):
        end_of_step()
        return self.layer(batch[0]).mean()

    def validation_step(self, batch, index):
        note(f"validate {len(self.layer(batch[0]))}")

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters())


def fit(model, **settings):
    data = TensorDataset(torch.empty(1, 64).expand(8192, 64))
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    trainer = lightning.Trainer(max_epochs=100, num_sanity_val_steps=0, **quiet, **settings)
    trainer.fit(model, DataLoader(data, 8), DataLoader(data, 64))
    mark("after")


def validation_every_tenth_epoch():
    fit(Model(), check_val_every_n_epoch=10, min_epochs=20, accumulate_grad_batches=2)


def outputs_gathered_on_the_host():
    class Gathering(Model):
        def on_validation_start(self):
            self.outputs = []

        def validation_step(self, batch, index):
            self.outputs.append(self.layer(batch[0]).cpu())

        def on_validation_epoch_end(self):
            note(f"gathered {len(torch.cat(self.outputs))}")

    fit(Gathering())


def later_epoch():
    class Unfreezing(Model):
        def on_train_epoch_start(self):
            if self.current_epoch == 5:
                self.requires_grad_(True)

    fit(Unfreezing())


if __name__ == "__main__":
    run_cases([validation_every_tenth_epoch, outputs_gathered_on_the_host, later_epoch])
